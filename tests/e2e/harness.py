"""Runs the trainer program as a user would, and reads what it writes."""

import json
import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
GOLDEN = Path(__file__).resolve().parent / "golden"
TRAINER = Path(os.environ.get("TRAINER", ROOT / "build/trainer"))
SIM_TRAINER = Path(os.environ.get("SIM_TRAINER", TRAINER.parent / "tests/sim/trainer"))
CAFFE_PYTHON = os.environ.get("CAFFE_PYTHON")
SANITIZED = b"__asan_init" in TRAINER.read_bytes()
# The plan's sizes of oneDNN's code and buffers were fitted to its AVX2 kernels.
_FLAGS = Path("/proc/cpuinfo").read_text().split()
UNFITTED_BYTES = 0 if "avx2" in _FLAGS and "avx512f" not in _FLAGS else 12 << 20
ENVIRONMENT = {
    **{k: v for k, v in os.environ.items() if k not in ("KITTI_DIR", "GOOGLENET_WEIGHTS")},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Probing for fabrics would be half of a short launch's time.
    "OMPI_MCA_pml": "ob1",
    # Tests run side by side, so a rank that spins while it waits takes another's time.
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMP_WAIT_POLICY": "passive",
    # The tests state what the CPU does, also on a machine with a GPU.
    "CUDA_VISIBLE_DEVICES": "",
}


def command(*arguments, ranks=1, program=TRAINER):
    launcher = []
    if ranks > 1:
        launcher = [os.environ.get("MPIEXEC", "mpirun"), "--oversubscribe", "--bind-to", "none"]
        launcher += ["-np", str(ranks)]
        # Open MPI leaks from modules that it unloads, which no suppression can name.
        launcher += ["env", "ASAN_OPTIONS=detect_leaks=0"]
    return [*launcher, str(program), *map(str, arguments)]


def trainer(*arguments, ranks=1, status=0, gpu=None, program=None, **options):
    """With `gpu`, a dictionary of the simulator's variables, it runs on the simulated GPU."""
    environment = dict(ENVIRONMENT)
    if gpu is not None:
        del environment["CUDA_VISIBLE_DEVICES"]
        environment.update({key: str(value) for key, value in gpu.items()})
    program = program or (TRAINER if gpu is None else SIM_TRAINER)
    done = subprocess.run(
        command(*arguments, ranks=ranks, program=program),
        env=environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=300,
        **options,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Sanitizer" not in done.stderr and "runtime error" not in done.stderr, done.stderr
    return done


def overrides(settings):
    """{"train_steps": 3} becomes ["train.steps=3"]."""
    return [f"{key.replace('_', '.', 1)}={value}" for key, value in settings.items()]


@dataclass
class Run:
    folder: Path
    output: str

    @property
    def file(self):
        return self.folder / "model.safetensors"

    @property
    def weights(self):
        return read_weights(self.file)

    @property
    def summary(self):
        return json.loads((self.folder / "summary.json").read_text())

    @property
    def metrics(self):
        return [json.loads(x) for x in (self.folder / "metrics.jsonl").read_text().splitlines()]

    @property
    def results(self):
        """All that must not depend on the split."""
        return self.file.read_bytes(), self.metrics

    def interrupt(self, after_step):
        """Leaves the folder as a kill some time after that checkpoint would."""
        for path in self.folder.glob("checkpoints/*.safetensors"):
            if int(path.stem.removeprefix("step-")) > after_step:
                path.unlink()
        self.file.unlink()
        (self.folder / "summary.json").unlink()
        with (self.folder / "metrics.jsonl").open("a") as metrics:
            metrics.write('{"step": 13, "lo')

    def series(self, key):
        return [line[key] for line in self.metrics if key in line]


def train(config, *extra, ranks=1, gpu=None, **settings):
    """Trains into a new folder under the working directory."""
    folder = Path(f"run{len(list(Path().glob('run*')))}").resolve()
    arguments = [f"run.output={folder}", *overrides(settings), *extra]
    done = trainer(config, *arguments, ranks=ranks, gpu=gpu)
    return Run(folder, done.stdout)


def read_weights(path):
    data = Path(path).read_bytes()
    (size,) = struct.unpack_from("<Q", data)
    header = json.loads(data[8 : 8 + size])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        if entry["dtype"] == "F32":
            begin, end = (8 + size + offset for offset in entry["data_offsets"])
            tensors[name] = np.frombuffer(memoryview(data)[begin:end], "<f4").reshape(
                entry["shape"]
            )
    return tensors


def write_weights(path, tensors):
    header, size = {}, 0
    for name, values in tensors.items():
        offsets = [size, size + 4 * values.size]
        header[name] = {"dtype": "F32", "shape": list(values.shape), "data_offsets": offsets}
        size = offsets[1]
    text = json.dumps(header).encode()
    with Path(path).open("wb") as file:
        file.write(struct.pack("<Q", len(text)) + text)
        file.writelines(np.ascontiguousarray(values, "<f4").data for values in tensors.values())


def write_idx(name, images, labels):
    for kind, values in (("images-idx3", images), ("labels-idx1", labels)):
        header = struct.pack(f">I{values.ndim}I", 0x800 + values.ndim, *values.shape)
        Path(f"{name}-{kind}-ubyte").write_bytes(header + values.astype(np.uint8).tobytes())


def write_config(text, name="job.ini"):
    Path(name).write_text(text)
    return Path(name).resolve()


def assert_same_weights(got, wanted, tolerance=2e-6):
    """Equal to fp32 rounding, for weights of at most about 1."""
    assert got.keys() == wanted.keys()
    for name in wanted:
        np.testing.assert_allclose(got[name], wanted[name], rtol=0, atol=tolerance, err_msg=name)
