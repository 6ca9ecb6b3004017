"""TREC on frozen vectors: random ones, ours from `enwiki-10m`, and Stanford's published ones."""

import numpy as np
from classify_runs import COLUMNS, figures
from runs import DATA, RECIPES, run
from timing import print_table

from keras_seq.embeddings import WordVectors

ours = run("recipe", RECIPES / "glove_enwiki.toml").model
contenders = {
    "Random": WordVectors(ours.words, np.random.default_rng(0).normal(size=ours.vectors.shape)),
    "Ours": ours,
    "Stanford's": DATA / "glove/vectors/glove.6B.50d.top40k.txt.gz",
}
recipe = RECIPES / "classify_trec_frozen.toml"
rows = [[name, *figures(recipe, vectors=vectors)] for name, vectors in contenders.items()]
print_table(["Vectors", *COLUMNS], rows)
