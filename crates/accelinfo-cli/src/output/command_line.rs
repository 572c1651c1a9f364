//! A process's arguments as one line: whole, or from the script on.

use std::borrow::Cow;

/// An interpreter's name is one of these, with a version or none.
const INTERPRETERS: [&str; 3] = ["python", "pypy", "ipython"];

/// Python's options that take the next word as their value.
const OPTIONS_WITH_A_VALUE: [&str; 3] = ["-W", "-X", "--check-hash-based-pycs"];

/// As it could be typed again.
pub fn whole(arguments: &[String]) -> String {
    // A process that has renamed itself has its title, spaces and all, as the only argument.
    if let [title] = arguments {
        return title.clone();
    }
    let words: Vec<Cow<str>> = arguments.iter().map(|word| quoted(word)).collect();
    words.join(" ")
}

/// What tells one job from another: `/opt/conda/bin/python -u train.py --lr 3` is `train.py --lr 3`.
pub fn short(arguments: &[String]) -> String {
    if let [title] = arguments {
        // In a title, arguments follow the path.
        let path = title.split(' ').next().unwrap_or(title);
        return format!("{}{}", file_name(path), &title[path.len()..]);
    }
    let script = script_position(arguments);
    let Some((program, rest)) = arguments[script.unwrap_or(0)..].split_first() else {
        return String::new();
    };
    let mut line = match script {
        Some(_) => with_last_folder(program),
        None => file_name(program),
    }
    .to_owned();
    for word in rest {
        line.push(' ');
        line += &quoted(word);
    }
    line
}

/// Where Python's script or module is. `None` for another program, and for `-c` or a prompt.
fn script_position(arguments: &[String]) -> Option<usize> {
    let name = arguments.first()?.rsplit('/').next()?;
    let stem = name.split(|c: char| c.is_ascii_digit()).next()?;
    if !INTERPRETERS.contains(&stem) {
        return None;
    }
    let mut position = 1;
    loop {
        let word = arguments.get(position)?.as_str();
        let is_short_options = word.starts_with('-') && !word.starts_with("--");
        if OPTIONS_WITH_A_VALUE.contains(&word) {
            position += 2;
        } else if word == "-" || (is_short_options && word.ends_with('c')) {
            return None;
        } else if word.starts_with("-m") && word != "-m" {
            return Some(position);
        } else if word.starts_with('-') {
            position += 1;
        } else {
            return Some(position);
        }
    }
}

/// A relative path stays, as it was typed to tell one script from another.
fn file_name(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((_, name)) if path.starts_with('/') => name,
        _ => path,
    }
}

/// Many scripts are `train.py` or `__main__.py`, and only their folders differ.
fn with_last_folder(script: &str) -> &str {
    let Some((folder, _)) = script.rsplit_once('/') else {
        return script;
    };
    let last_folder = file_name(folder);
    if last_folder == "bin" {
        return file_name(script);
    }
    &script[folder.len() - last_folder.len()..]
}

/// `shlex` alone would also quote `--lr=3e-4`, which nobody types so.
pub fn quoted(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./=:,+@%".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.into();
    }
    shlex::try_quote(word).unwrap_or(word.into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn words(line: &str) -> Vec<String> {
        line.split('|').map(str::to_owned).collect()
    }

    #[test]
    fn the_script_comes_first() {
        for (arguments, expected) in [
            (
                "/opt/conda/bin/python3.11|-u|train.py|--lr|3e-4",
                "train.py --lr 3e-4",
            ),
            ("python|-X|dev|-W|ignore|a/train.py|-c|x", "a/train.py -c x"),
            (
                "python3|-um|torch.distributed.run|b.py",
                "torch.distributed.run b.py",
            ),
            ("python|-mvllm|serve", "-mvllm serve"),
            (
                "/opt/My Env/bin/python|/home/a/exp1/train.py",
                "exp1/train.py",
            ),
            (".venv/bin/python|/train.py", "/train.py"),
            (
                "/v/bin/python|/v/bin/vllm|serve|/models/a",
                "vllm serve /models/a",
            ),
            (
                "/usr/bin/python3|-c|import a; a.b()",
                "python3 -c 'import a; a.b()'",
            ),
            ("/usr/bin/python3|-i", "python3 -i"),
            ("/usr/lib/xorg/Xorg|-core||it's", r#"Xorg -core '' "it's""#),
            ("ray::Worker.run a/b", "ray::Worker.run a/b"),
            ("/opt/chrome/chrome --dir=/tmp/a", "chrome --dir=/tmp/a"),
        ] {
            assert_eq!(short(&words(arguments)), expected);
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(500))]

        #[test]
        fn the_last_argument_is_never_lost(line in r"(/a/)?python3?(\|(-[WXcmu]{0,2}|é /|--a|)){0,4}") {
            let arguments = words(&format!("{line}|last"));
            prop_assert!(short(&arguments).ends_with("last"));
            prop_assert!(whole(&arguments).ends_with(" last"));
        }
    }
}
