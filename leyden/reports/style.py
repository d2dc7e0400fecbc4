"""The pages' style sheet, for light and dark screens."""

COLOURS = 8

CSS = """
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --ink: #1b2230; --faint: #5f6b7c;
  --rule: #e2e6ec; --good: #17794a; --bad: #c92a2a; --c0: #2563eb; --c1: #dd6b10; --c2: #0f9470;
  --c3: #c2379a; --c4: #7c4ddb; --c5: #9c8400; --c6: #0c93b5; --c7: #8d5a3b }
@media (prefers-color-scheme: dark) { :root { --page: #0f131a; --card: #181e28; --ink: #e4e8ef;
  --faint: #97a3b5; --rule: #2a3341; --good: #56d093; --bad: #ff8585; --c0: #6ea3ff; --c1: #ffa452;
  --c2: #3fd0a4; --c3: #f283cf; --c4: #b195ff; --c5: #dcc649; --c6: #52cbe8; --c7: #c99c7e } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 28px 24px 48px; max-width: 1280px; background: var(--page);
  color: var(--ink); font: 14px/1.5 Inter, system-ui, "Segoe UI", Helvetica, Arial, sans-serif;
  font-variant-ligatures: none }
h1 { margin: 0; font-size: 26px; letter-spacing: -.02em; overflow-wrap: anywhere }
h2 { margin: 28px 0 10px; font-size: 17px }
h2 small { margin-left: 10px; font-size: 13px; font-weight: 400 }
p { margin: 4px 0 }
small, dt, th, footer, .faint { color: var(--faint) }
footer { margin-top: 32px; font-size: 12px }
figure { margin: 0 }
summary { margin: 10px 0; cursor: pointer; font-weight: 600 }
.card { padding: 12px 16px; background: var(--card); border: 1px solid var(--rule);
  border-radius: 10px; min-width: 0; max-width: 100%; break-inside: avoid }
.scrolls { overflow-x: auto }
.row { display: flex; flex-wrap: wrap; gap: 12px }
.row.fills > * { flex: 1 1 380px }
.stack { display: grid; gap: 12px; grid-template-columns: minmax(0, 1fr) }
.tiles { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 16px }
.tiles > * { flex: 1 1 170px }
.tiles b { display: block; font-size: 23px; letter-spacing: -.02em; line-height: 1.3 }
.status { font-weight: 600; color: var(--faint) }
.finished, .ok { color: var(--good) }
.failed, .wrong { color: var(--bad) }
.problem { margin-top: 12px; border-left: 3px solid var(--bad); overflow-wrap: anywhere }
.verdict { margin: 16px 0 12px; border: 2px solid var(--bad); overflow-wrap: anywhere }
.verdict b { font-size: 18px; color: var(--bad) }
table { width: 100%; border-collapse: collapse }
th { font-size: 12px; font-weight: 600 }
th, td { padding: 5px 16px 5px 0; text-align: left; vertical-align: top }
th:last-child, td:last-child { padding-right: 0 }
td { white-space: pre-line; unicode-bidi: plaintext }
.long { min-width: 170px; overflow-wrap: anywhere }
tr + tr td, thead + tbody td { border-top: 1px solid var(--rule) }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
dl { display: grid; grid-template-columns: auto 1fr; gap: 5px 16px; margin: 0;
  align-content: start }
dd { margin: 0; overflow-wrap: anywhere }
svg { display: block; font-size: 11px }
svg text { fill: var(--faint); white-space: pre }
.charts { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)) }
.charts figcaption { font-weight: 600; overflow-wrap: anywhere }
.charts figcaption small { font-weight: 400; margin-left: 6px }
.grid { stroke: var(--rule); fill: none }
.best { stroke: var(--faint); stroke-dasharray: 3 3 }
.curve { fill: none; stroke: currentColor; stroke-width: 1.8; stroke-linejoin: round }
.thin { stroke-width: 1; opacity: .45 }
.band { fill: currentColor; opacity: .15 }
circle, .cell, .head { fill: currentColor }
.legend { display: flex; flex-wrap: wrap; gap: 0 14px; font-size: 12px; overflow-wrap: anywhere }
section > .legend { margin-bottom: 10px; font-size: 13px }
.key { display: inline-block; width: 9px; height: 9px; margin-right: 6px; border-radius: 50%;
  background: currentColor }
.rest { color: var(--faint) }
.drawing { flex: 0 1 auto }
.drawing figcaption { width: 0; min-width: 100%; margin-top: 6px; font-size: 12px;
  color: var(--faint) }
svg .ink { fill: var(--ink) }
svg .on-dark { fill: var(--card) }
svg .word { fill: var(--ink); font-size: 14px }
.arc path:first-child { fill: none; stroke: currentColor; stroke-width: 1.3 }
.arc.wrong path:first-child { stroke-dasharray: 4 2 }
svg .label { fill: currentColor; stroke: var(--card); stroke-width: 5; paint-order: stroke;
  stroke-linejoin: round }
.gallery { display: grid; gap: 12px; grid-template-columns: repeat(auto-fill, minmax(170px, 1fr)) }
.gallery img { display: block; width: 96px; margin-bottom: 8px; border-radius: 6px;
  image-rendering: pixelated }
.gallery figcaption { font-size: 12px; white-space: pre-line; overflow-wrap: anywhere }
.gallery figcaption::first-line { font-weight: 600 }
""" + "".join(f".c{n} {{ color: var(--c{n}) }}\n" for n in range(COLOURS))


def colour(place: int) -> str:
    """Return the class that colours the curve in some place. Past a few, all are grey."""
    return f"c{place}" if place < COLOURS else "rest"
