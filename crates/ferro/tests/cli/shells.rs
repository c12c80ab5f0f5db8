//! The interactive front ends, in a real terminal.

use std::time::{Duration, Instant};

use crate::context::{Context, FERRO, Outcome, SPARK_3, run};

struct Terminal(Context);

impl Terminal {
    fn open(context: Context, line: &str) -> Self {
        let terminal = Self(context);
        // The progress bar may draw over a prompt.
        let line = format!("{line} -c spark.ui.showConsoleProgress=false");
        let script = format!(
            "trap : INT; \"$0\" {line}; echo \"exit=$? $(stty -a | grep -o ' echo ')\"; read _"
        );
        terminal.tmux(&["new-session", "-d", "-x", "200", "-y", "200", "sh", "-c", &script, FERRO]);
        terminal
    }

    fn tmux(&self, words: &[&str]) -> Outcome {
        run(self.0.command("tmux").args(["-f", "/dev/null", "-S", "tmux"]).args(words))
    }

    fn press(&self, keys: &[&str]) -> &Self {
        self.tmux(&[&["send-keys"], keys].concat()).succeeded();
        self
    }

    fn enter(&self, line: &str) -> &Self {
        // A final semicolon would end tmux's own command.
        self.press(&["-l", &format!("{line} ")]).press(&["Enter"])
    }

    #[track_caller]
    fn shows(&self, text: &str) -> &Self {
        self.answers(text, "")
    }

    /// Until the prompt is back, the terminal itself takes the keys, and Ctrl-D would be lost.
    #[track_caller]
    fn answers(&self, text: &str, prompt: &str) -> &Self {
        let start = Instant::now();
        loop {
            let screen = self.tmux(&["capture-pane", "-p"]).succeeded().stdout;
            if screen.split_once(text).is_some_and(|(_, rest)| rest.contains(prompt)) {
                return self;
            }
            let is_over = screen.contains("exit=") || start.elapsed() > Duration::from_mins(5);
            assert!(!is_over, "no {text:?} in:\n{}", screen.trim_end());
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// The shell ends well, and leaves the terminal echoing.
    #[track_caller]
    fn ends(&self) {
        self.shows("exit=0  echo");
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.tmux(&["kill-server"]);
    }
}

#[test]
fn stocks_python_shell_finds_its_package_in_a_release_that_ferro_installed() {
    let context = Context::new();
    let python = "#!/bin/sh\nexec python3 -S -c 'import pyspark.util; print(\"found\")'";
    let mut shell = context.ferro("pyspark");
    shell.env("PYSPARK_DRIVER_PYTHON", context.write_script("python", python));
    run(shell.env("FERRO_ENGINE", "stock")).succeeded().says("handing over").prints("found");
}

#[test]
fn the_python_shell_starts_its_jvm_through_ferro() {
    let context = Context::new();
    context.write("conf/spark-defaults.conf", "\u{feff}spark.x.a from-file");
    let terminal = Terminal::open(context, "pyspark --master 'local[1]' -c 'spark.x.b=two words'");
    terminal.shows(">>>").enter("sc.range(10).sum() * 101, sc.master").shows("(4545, 'local[1]')");
    terminal.enter("[sc.getConf().get('spark.x.' + k) for k in 'ab']");
    terminal.answers("['from-file', 'two words']", ">>>");
    terminal.press(&["C-c"]).answers("KeyboardInterrupt", ">>>");
    terminal.enter("sc.range(4).count() * 1111").answers("4444", ">>>").press(&["C-d"]).ends();
}

#[test]
fn the_scala_shell_edits_lines_and_runs_jobs() {
    let terminal = Terminal::open(Context::on(SPARK_3), "shell");
    terminal
        .shows("scala>")
        .enter("sc.range(0, 10).sum * 101")
        .answers("res0: Double = 4545.0", "scala>");
    terminal.press(&["Up", "Enter"]).shows("res1: Double = 4545.0").enter(":quit").ends();
}

#[test]
fn the_sql_shell_answers() {
    let terminal = Terminal::open(Context::new(), "sql");
    terminal.shows("(default)>").enter("select 45 * 101;").shows("4545").enter("quit;").ends();
}
