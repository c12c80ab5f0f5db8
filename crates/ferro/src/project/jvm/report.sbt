// Packages the modules in FERRO_PROJECT that can be started, and describes them in FERRO_REPORT.
// It must compile on sbt 1 and 2, and whether or not sbt-assembly is there.
commands += Command.command("ferroReport") { state =>
  val build = Project.extract(state)
  def optional(name: String) = build.structure.index.keyMap.get(name)
  def run[T](key: TaskKey[T]): T = build.runTask(key, state)._2
  def path(file: Any): String = file match {
    case file: java.io.File => file.getCanonicalPath
    case entry: Attributed[_] => path(entry.data)
    case virtual =>
      val key = optional("rootPaths").get.asInstanceOf[AttributeKey[Map[String, Any]]]
      build.get(ThisBuild / SettingKey(key)).foldLeft(virtual.toString) { (text, root) =>
        text.replace("${" + root._1 + "}", root._2.toString)
      }
  }
  def assembly(module: ProjectRef) = optional("assembly")
    .map(key => TaskKey(key.asInstanceOf[AttributeKey[Task[Any]]]))
    .filter(key => build.getOpt(module / key).isDefined)

  val folder = new java.io.File(sys.env("FERRO_PROJECT")).toPath
  val modules = build.structure.allProjectRefs
  val within = modules.filter { module =>
    build.get(module / baseDirectory).getCanonicalFile.toPath.startsWith(folder) &&
      build.getOpt(module / Compile / packageBin).isDefined
  }
  val mains = within.map(module => module -> run(module / Compile / discoveredMainClasses)).toMap
  val declared = within.map { module =>
    val main = assembly(module).map(key => run(module / key / mainClass))
    module -> main.flatten.orElse(run(module / Compile / packageBin / mainClass))
  }.toMap
  val startable = within.filter(module => mains(module).nonEmpty || declared(module).nonEmpty)
  val lines = modules.flatMap { module =>
    val sources = Seq(unmanagedSourceDirectories, unmanagedResourceDirectories)
      .flatMap(key => build.getOpt(module / Compile / key).toSeq.flatten)
    val layout = Seq("module" -> build.get(module / baseDirectory), "output" -> build.get(module / target)) ++
      (sources ++ build.getOpt(module / unmanagedBase)).map("source" -> _)
    val built: Seq[(String, Any)] =
      if (!(if (startable.isEmpty) within else startable).contains(module)) Nil
      else
        assembly(module).map(key => "assembly" -> run(module / key)).toSeq ++
          Seq("jar" -> run(module / Compile / packageBin)) ++
          run(module / Runtime / dependencyClasspathAsJars).map("library" -> _) ++
          run(module / Compile / externalDependencyClasspath).map("compile" -> _)
    (layout ++ built).map(line => line._1 + "\t" + path(line._2)) ++
      build.getOpt(module / libraryDependencies).toSeq.flatten
        .filter(!_.configurations.exists(_.startsWith("test")))
        .map(it => "requires\t" + it.organization + ":" + it.name + ":" + it.revision) ++
      mains.getOrElse(module, Nil).map("main\t" + _) ++
      declared.get(module).flatten.map("declared\t" + _)
  }
  IO.writeLines(new java.io.File(sys.env("FERRO_REPORT"), "sbt"), lines)
  state
}
