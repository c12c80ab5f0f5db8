ThisBuild / scalaVersion := "2.13.18"

lazy val core = project.settings(libraryDependencies += "com.typesafe" % "config" % "1.4.3")
lazy val app = project.dependsOn(core)
lazy val tool = project
