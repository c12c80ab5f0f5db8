name := "old"
version := "1"
scalaVersion := "2.12.21"
// The installed release's own jars, which saves a download.
unmanagedBase := file("SPARK_JARS")
unmanagedJars / excludeFilter := "scala-*"
