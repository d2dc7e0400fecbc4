"""The words of the English-French sample. A form is given only where the usual rule fails."""

from typing import NamedTuple


class Noun(NamedTuple):
    english: tuple[str, str]  # singular, plural
    french: tuple[str, str]
    feminine: bool


class Adjective(NamedTuple):
    english: str
    french: tuple[str, str, str, str]  # masculine, feminine, and their plurals
    before_vowel: str  # the masculine singular, before a noun that starts with a vowel
    precedes: bool


class Verb(NamedTuple):
    english: tuple[str, str]  # bare, third person singular
    french: tuple[str, str]  # third person singular, plural


def _entries(text: str) -> list[list[list[str]]]:
    return [[field.split("/") for field in entry.split()] for entry in text.split(",")]


def _with_s(word: str) -> str:
    return word if word.endswith(("s", "x")) else word + ("x" if word.endswith("eau") else "s")


def _english(forms: list[str]) -> tuple[str, str]:
    word = forms[0]
    regular = word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s")
    return word, forms[1] if len(forms) > 1 else regular


def _nouns(text: str) -> list[Noun]:
    return [
        Noun(_english(en), (fr[0], fr[1] if len(fr) > 1 else _with_s(fr[0])), gender == ["f"])
        for en, fr, gender in _entries(text)
    ]


def _adjectives(text: str, precedes: bool = False) -> list[Adjective]:
    adjectives = []
    for (english,), (masculine, *others) in _entries(text):
        feminine = others[0] if others else masculine.removesuffix("e") + "e"
        forms = (masculine, feminine, _with_s(masculine), feminine + "s")
        before_vowel = others[1] if len(others) > 1 else masculine
        adjectives.append(Adjective(english, forms, before_vowel, precedes))
    return adjectives


def _verbs(text: str) -> list[Verb]:
    return [
        Verb(_english(en), (fr[0], fr[1] if len(fr) > 1 else fr[0] + "nt"))
        for en, fr in _entries(text)
    ]


PEOPLE = _nouns("""
    man/men homme m, woman/women femme f, boy garçon m, girl fille f, child/children enfant m,
    friend ami m, neighbour voisin m, teacher professeur m, student étudiant m, doctor médecin m,
    nurse infirmière f, actor acteur m, actress actrice f, king roi m, queen reine f,
    brother frère m, sister sœur f, uncle oncle m, aunt tante f, baker boulanger m,
    farmer fermier m, soldier soldat m, sailor marin m, painter peintre m, writer écrivain m,
    lawyer avocat m, princess princesse f, engineer ingénieur m, waitress serveuse f
""")
ANIMALS = _nouns("""
    dog chien m, cat chat m, horse cheval/chevaux m, bird oiseau m, cow vache f, goat chèvre f,
    mouse/mice souris f, rabbit lapin m, bear ours m, wolf/wolves loup m, fox renard m,
    duck canard m, hen poule f, bee abeille f, elephant éléphant m, monkey singe m,
    frog grenouille f, turtle tortue f, spider araignée f, eagle aigle m, donkey âne m
""")
THINGS = _nouns("""
    book livre m, letter lettre f, table table f, chair chaise f, car voiture f, bicycle vélo m,
    boat bateau m, key clé f, bag sac m, hat chapeau m, coat manteau m, dress robe f,
    shirt chemise f, shoe chaussure f, box boîte f, bottle bouteille f, plate assiette f,
    knife/knives couteau m, spoon cuillère f, lamp lampe f, mirror miroir m, ladder échelle f,
    umbrella parapluie m, computer ordinateur m, pencil crayon m, basket panier m,
    flower fleur f, apple pomme f, cake gâteau m, scarf/scarves écharpe f, tool outil m,
    newspaper journal/journaux m, suitcase valise f, cup tasse f, toy jouet m, envelope enveloppe f
""")
PLACES = _nouns("""
    house maison f, garden jardin m, school école f, church église f, kitchen cuisine f,
    forest forêt f, village village m, castle château m, factory/factories usine f, hotel hôtel m,
    museum musée m, station gare f, shop magasin m, park parc m, office bureau m, barn grange f,
    library/libraries bibliothèque f, hospital hôpital/hôpitaux m, tower tour f
""")
SIZES_AND_AGES = _adjectives(
    """
    small petit, big grand, old vieux/vieille/vieil, new nouveau/nouvelle/nouvel, pretty joli,
    beautiful beau/belle/bel, good bon/bonne, bad mauvais
    """,
    precedes=True,
)
COLOURS = _adjectives("""
    red rouge, green vert, blue bleu, yellow jaune, black noir, white blanc/blanche, grey gris,
    pink rose, purple violet/violette
""")
MOODS = _adjectives("""
    happy heureux/heureuse, sad triste, tired fatigué, calm calme, proud fier/fière, shy timide,
    curious curieux/curieuse, lazy paresseux/paresseuse, strong fort, sick malade,
    clever intelligent, jealous jaloux/jalouse, worried inquiet/inquiète, kind gentil/gentille
""")
STATES = _adjectives("""
    clean propre, dirty sale, strange étrange, modern moderne, expensive cher/chère,
    enormous énorme, ordinary ordinaire, elegant élégant, famous célèbre, ugly laid
""")
TOWARDS_BEINGS = _verbs("""
    see voit/voient, like aime, watch regarde, help aide, follow suit/suivent, call appelle,
    hear entend/entendent, know connaît/connaissent, avoid évite, admire admire, hate déteste,
    protect protège, feed nourrit/nourrissent
""")
TOWARDS_THINGS = _verbs("""
    buy achète, sell vend/vendent, find trouve, take prend/prennent, carry/carries porte,
    want veut/veulent, hide cache, bring apporte, choose choisit/choisissent, lose perd/perdent,
    wash lave, draw dessine, forget oublie, keep garde, borrow emprunte, use utilise, touch touche
""")
INTRANSITIVE = _verbs("""
    sleep dort/dorment, sing chante, run court/courent, eat mange, play joue, dance danse,
    work travaille, wait attend/attendent, walk marche, jump saute, fall tombe, arrive arrive
""")
NUMBERS = [
    ("two", "deux"),
    ("three", "trois"),
    ("four", "quatre"),
    ("five", "cinq"),
    ("six", "six"),
]
ADVERBS = [("often", "souvent"), ("always", "toujours"), ("rarely", "rarement")]
PREPOSITIONS = [
    ("in", "dans"),
    ("behind", "derrière"),
    ("in front of", "devant"),
    ("near", "près de"),
]
CONJUNCTIONS = [("and", "et"), ("but", "mais"), ("because", "parce que"), ("when", "quand")]
