"""Training on several ranks: a step's time, and the share of it that goes on communicating.

    python ranks.py [--ranks 1 2] [--seconds 1] [--launcher "mpirun --host a,b"] [WORKLOAD ...]

Each rank has one thread unless PLAIT_NUM_THREADS says otherwise. The batch is the whole job's.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time

import devices

# The widths of a network of Dense layers, and its batch size.
WORKLOADS = {
    "small_batch": ((20, 64, 64, 10), 32),
    "large_batch": ((2, 64, 128, 128, 2), 32_768),
    "wide_64": ((784, 1024, 1024, 10), 64),
    "wide_512": ((784, 1024, 1024, 10), 512),
    "wide_4096": ((784, 1024, 1024, 10), 4096),
}
STEPS_PER_EPOCH = 8


def measure(name, seconds):
    import workloads

    from plait import distributed

    (inputs, *hidden, outputs), batch = WORKLOADS[name]
    model = workloads.mlp(inputs, hidden, outputs)
    model.compile("adam", "mse")
    rows = max(batch * STEPS_PER_EPOCH, 8192)
    x, y = workloads.floats(rows, inputs), workloads.floats(rows, outputs)
    marks = []

    class Clock(workloads.keras.callbacks.Callback):
        def on_epoch_end(self, epoch, logs=None):
            marks.append((time.perf_counter(), distributed.stats()))
            self.model.stop_training = marks[-1][0] - marks[0][0] > seconds

    # The first epoch traces, and sends the weights.
    model.fit(x, y, batch_size=batch, epochs=10**6, shuffle=False, verbose=0, callbacks=[Clock()])
    (start, before), (end, after) = marks[0], marks[-1]
    elapsed = end - start
    figures = {
        "step": elapsed / ((len(marks) - 1) * rows // batch),
        "transfer": (after.transfer_seconds - before.transfer_seconds) / elapsed,
        "waiting": (after.waiting_seconds - before.waiting_seconds) / elapsed,
    }
    means = {key: float(x) for key, x in distributed.all_reduce(figures, "mean").items()}
    return means | {"weights": model.count_params(), "batch": batch}


def as_rank(options):
    os.environ["KERAS_BACKEND"] = "plait"
    from plait import distributed

    distributed.init()
    results = {name: measure(name, options.seconds) for name in options.workloads}
    if distributed.rank() == 0:
        print(json.dumps(results))


def run_job(ranks, options):
    command = [*shlex.split(options.launcher), "-n", str(ranks), sys.executable, __file__]
    command += ["--as-rank", "--seconds", str(options.seconds), *options.workloads]
    variables = {"PLAIT_NUM_THREADS": "1"} | os.environ
    done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS))
    parser.add_argument("--ranks", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=1)
    parser.add_argument("--launcher", default="mpirun --allow-run-as-root --use-hwthread-cpus")
    parser.add_argument("--as-rank", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.workloads) - set(WORKLOADS):
        parser.error(f"{', '.join(unknown)}: the workloads are {', '.join(WORKLOADS)}")
    if options.as_rank:
        as_rank(options)
        return
    devices.announce()
    jobs = {ranks: run_job(ranks, options) for ranks in options.ranks}
    print("| Workload | Weights | Batch | Ranks | Step, ms | Speed-up | Sending | Waiting |")
    print("|---|---:|---:|---:|---:|---:|---:|---:|")
    for name in options.workloads:
        first = jobs[options.ranks[0]][name]["step"]
        for ranks, results in jobs.items():
            row = results[name]
            print(
                f"| {name} | {row['weights']:,} | {row['batch']:,} | {ranks} "
                f"| {1e3 * row['step']:.3f} | {first / row['step']:.2f} "
                f"| {row['transfer']:.0%} | {row['waiting']:.0%} |"
            )


if __name__ == "__main__":
    main()
