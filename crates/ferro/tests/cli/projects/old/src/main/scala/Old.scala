import org.apache.spark.{SparkConf, SparkContext}

object Old {
  def main(args: Array[String]): Unit = {
    val spark = new SparkContext(new SparkConf())
    val sum = spark.parallelize(1 to 100).reduce(_ + _)
    val (scala, java) = (util.Properties.versionNumberString, sys.props("java.version"))
    println(s"sum $sum on Spark ${spark.version}, Scala $scala, Java $java")
    spark.stop()
  }
}
