"""A data source for Spark 4. The package must be installed on the driver and on every executor.

bqhaul.spark.register(spark)
frame.write.format("bqhaul").mode("append").save("sales.orders")
frame = spark.read.format("bqhaul").load("sales.orders")
"""

from pyspark.sql import SparkSession
from pyspark.sql.datasource import DataSource, DataSourceArrowWriter, DataSourceReader
from pyspark.sql.types import StructType

from bqhaul.spark._reader import TableReader, spark_schema
from bqhaul.spark._request import Request
from bqhaul.spark._writer import ShardWriter

__all__ = ["BqhaulDataSource", "register"]


class BqhaulDataSource(DataSource):
    @classmethod
    def name(cls) -> str:
        return "bqhaul"

    def schema(self) -> StructType:
        return spark_schema(Request.of(self.options))

    def reader(self, schema: StructType) -> DataSourceReader:
        return TableReader(Request.of(self.options), schema)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        return ShardWriter(Request.of(self.options), schema, overwrite)


def register(spark: SparkSession) -> None:
    """Also turns on filter pushdown, without which Spark refuses a source that offers it."""
    spark.conf.set("spark.sql.python.filterPushdown.enabled", "true")
    spark.dataSource.register(BqhaulDataSource)
