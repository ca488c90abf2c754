"""What the tests of the built-in models and golden/make_named.py share."""

import json

import numpy as np
from harness import GOLDEN, train, trainer, write_config, write_idx, write_weights
from PIL import Image

MODELS = ["googlenet", "resnet18", "resnet34", "resnet50"]
MODELS += [f"efficientnet_b{i}" for i in range(4)]
CLASSES, LABELS = 5, [3, 0, 4, 3]
# Odd, and not square, so that every stride meets both a remainder and none.
HEIGHT, WIDTH = 67, 50
MEAN, STD = (124, 116, 104), (58, 57, 59)
# So large that a weight's rounding is nothing beside its update.
LR = 2**16
NUDGE = 2**-11
# Of a gradient's length. PyTorch's own fp32 is up to 4e-4 from its double precision.
TOLERANCE = 1e-3

# NumPy keeps RandomState's values fixed. Tensors are cut from here, since drawing each would take
# longer than the tests.
POOL = np.random.RandomState(3).uniform(-1, 1, 4_000_037).astype(np.float32)


def noise(index, shape):
    size = int(np.prod(shape))
    start = index * 104_729 % (POOL.size - size)
    return POOL[start : start + size].reshape(shape)


def images():
    """Smooth shapes under noise, so that the images still differ after pooling."""
    random = np.random.RandomState(4)
    coarse = random.randint(0, 200, (len(LABELS), 5, 4, 3)).repeat(14, 1).repeat(13, 2)
    fine = random.randint(0, 56, (len(LABELS), HEIGHT, WIDTH, 3))
    return (coarse[:, :HEIGHT, :WIDTH] + fine).astype(np.uint8)


def draw(index, name, shape):
    values = noise(index, shape)
    if len(shape) > 1:
        return values * np.float32((3 / np.prod(shape[1:])) ** 0.5)
    centre = {"weight": 0.7, "running_var": 1.3}.get(name.rsplit(".", 1)[1], 0)
    return values * np.float32(0.3) + np.float32(centre)


def weights(shapes, scales, nudges=()):
    """`scales` fits each running statistic to its layer's input; the other tensors' are 1. A nudge
    is a tensor's index, a channel, and how many times NUDGE is added to it."""
    drawn = {name: draw(i, name, shape) for i, (name, shape) in enumerate(shapes.items())}
    for values, scale in zip(drawn.values(), scales, strict=True):
        if scale != 1:
            values *= np.float32(scale)
    tensors = list(drawn.values())
    for index, channel, times in nudges:
        tensors[index][channel] += np.float32(times * NUDGE)
    return drawn


def start_from_golden(model, **changes):
    golden = np.load(GOLDEN / "named.npz")
    names, sizes = golden[f"{model}/names"], golden[f"{model}/shapes"].tolist()
    shapes = {k.decode(): tuple(filter(None, v)) for k, v in zip(names, sizes, strict=True)}
    start = weights(shapes, golden[f"{model}/scales"], golden[f"{model}/nudges"])
    write_weights("start.safetensors", start | changes)
    return start


def digests(tensors):
    """For each tensor its length, and its extent along a random direction. An error of some length
    moves the second by about as much."""
    rows = []
    for index, values in enumerate(tensors.values()):
        flat = np.asarray(values, np.float32).ravel()
        rows.append([np.sqrt(flat @ flat), 3**0.5 * (flat @ noise(index + 1000, flat.shape))])
    return np.array(rows)


def relative(distances, lengths):
    """A bias that feeds a BatchNorm has no gradient but rounding, so lengths are given a floor."""
    pairs = list(zip(distances.items(), lengths, strict=True))
    floor = np.median([length for (name, _), length in pairs if "running" not in name]) / 100
    return {name: distance / (length + floor) for (name, distance), length in pairs}


def write_job(model):
    """Under the working directory. It starts from start.safetensors, which the caller writes."""
    for i, pixels in enumerate(images()):
        Image.fromarray(pixels).save(f"{i}.png")
    write_idx("train", images(), np.array(LABELS))
    return write_config(f"""
[model]
name = {model}
weights = start.safetensors
classes = {CLASSES}
[data]
format = idx
train = train-images-idx3-ubyte
shuffle = false
shape = 3x{HEIGHT}x{WIDTH}
mean = {", ".join(map(str, MEAN))}
std = {", ".join(map(str, STD))}
[train]
batch_size = {len(LABELS)}
steps = 1
[optimizer]
type = sgd
lr = {LR}
[run]
threads = 1
""")


def scores(config, *settings):
    done = trainer("predict", config, *settings, *(f"{i}.png" for i in range(len(LABELS))))
    return np.array([json.loads(line)["scores"] for line in done.stdout.splitlines()])


def step(config, start, *settings, **options):
    """Returns the run, and `start` overwritten with gradients and the statistics' new values."""
    run = train(config, *settings, **options)
    after = run.weights
    assert {k: v.shape for k, v in after.items()} == {k: v.shape for k, v in start.items()}
    for name, values in start.items():
        if "running" in name:
            values[:] = after[name]
        else:
            values -= after[name]
            values /= LR
    return run, start
