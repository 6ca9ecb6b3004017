import keras
import numpy as np
from keras import ops

from keras_seq.layers.attention import Attention
from tests.backends import differentiated
from tests.zoo import assert_close, randomised

PRESENT = np.arange(5) < np.array([[5], [1], [3]])


def by_hand(queries, encoded, query, key, value, mixing):
    outputs, means = np.zeros(queries.shape), np.zeros((*queries.shape[:2], 5))
    for row, time in np.ndindex(queries.shape[:2]):
        memory, contexts = encoded[row][PRESENT[row]], []
        for head in np.split(np.arange(6), 2):
            odds = np.exp(memory @ key[:, head] @ (queries[row, time] @ query[:, head]) / 3**0.5)
            contexts.append(odds / odds.sum() @ memory @ value[:, head])
            means[row, time, : len(memory)] += odds / odds.sum() / 2
        outputs[row, time] = np.concatenate(contexts) @ mixing
    return outputs, means


def test_outputs_and_gradients_are_those_of_the_equations():
    layer, random = Attention(2), np.random.default_rng(0)
    layer.build((None, None, 6))
    given = [random.normal(size=(3, steps, 6)).astype("float32") for steps in (4, 5)]
    point = [x.astype("float64") for x in (*given, *randomised(layer).get_weights())]

    def attended(queries, encoded):
        return layer(queries, layer.project_memory(encoded, ops.convert_to_tensor(PRESENT)))

    results, back = differentiated(attended, layer, *given)
    assert_close(results, by_hand(*point))

    seeds = [random.normal(size=y.shape).astype("float32") for y in results]
    gradients = back(keras.tree.map_structure(ops.convert_to_tensor, seeds))
    for index, gradient in enumerate(gradients):
        direction = random.normal(size=point[index].shape)
        up, down = (
            by_hand(*point[:index], point[index] + step * direction, *point[index + 1 :])
            for step in (1e-6, -1e-6)
        )
        slope = sum(np.sum((x - y) * seed) for x, y, seed in zip(up, down, seeds, strict=True))
        assert_close(np.sum(ops.convert_to_numpy(gradient) * direction), slope / 2e-6, 1e-4)
