"""What treebank data and parsers both need: CoNLL-U, trees, transitions and a tokeniser."""
