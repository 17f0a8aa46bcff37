"""A Spark driver with two executor processes on loopback, for test_spark.py.

Each line of standard input is JSON: code to run, and variables for it. The answer, on the descriptor that the argument
names, is the code's `result` or its exception.
"""

import json
import os
import signal
import sys
import traceback
from pathlib import Path

import bqhaul.spark
from pyspark import TaskContext
from pyspark.sql import SparkSession


def executor_pid():
    """The JVM that this Python worker descends from."""
    pid = os.getpid()
    while b"CoarseGrainedExecutorBackend" not in Path(f"/proc/{pid}/cmdline").read_bytes():
        pid = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid


class Unlucky(bqhaul.spark.BqhaulDataSource):
    """Option `fate` says what befalls a partition's task once it has written. Each attempt leaves a file in `marks`."""

    @classmethod
    def name(cls):
        return "unlucky"

    def writer(self, schema, overwrite):
        fates, marks = json.loads(self.options.pop("fate")), self.options.pop("marks")
        writer = super().writer(schema, overwrite)

        class Writer(type(writer)):
            def write(self, iterator):
                receipt, task = super().write(iterator), TaskContext.get()
                Path(marks, f"{task.partitionId()} {task.attemptNumber()} {executor_pid()}").touch()
                fate = fates.get(str(task.partitionId()))
                if fate == "fail always" or (fate and task.attemptNumber() == 0):
                    if fate == "lose executor":
                        os.kill(executor_pid(), signal.SIGKILL)
                    raise RuntimeError("failed after writing")
                return receipt

        writer.__class__ = Writer
        return writer


def main():
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.executor.memory": "600m",
        "spark.task.maxFailures": "2",
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.cores.max": "2",
        "spark.locality.wait": "0",
        "spark.log.level": "ERROR",
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.enabled": "false",
        "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }
    spark = SparkSession.builder.master("local-cluster[2,1,600]").config(map=settings).getOrCreate()
    bqhaul.spark.register(spark)
    spark.dataSource.register(Unlucky)
    with spark, open(int(sys.argv[1]), "w", buffering=1) as answers:
        for line in sys.stdin:
            code, variables = json.loads(line)
            variables["spark"] = spark
            try:
                exec(code, variables)
                print(json.dumps({"result": variables.get("result")}, default=str), file=answers)
            except Exception:
                print(json.dumps({"error": traceback.format_exc()}), file=answers)


if __name__ == "__main__":
    main()
