//! Lists of hosts, as people keep them.

use std::collections::HashSet;
use std::fmt;

use super::address::LONGEST_NAME;
use super::endpoint::Endpoint;
use super::login::Login;

pub const MAX_HOSTS: usize = 10_000;
const AGENT_PORT: u16 = 9777;

/// An entry as it is written, and each piece of a name once its ranges are spelt out.
const LONGEST_ENTRY: usize = 64 << 10;
const LONGEST_PIECE: usize = 2 * LONGEST_NAME;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Host {
    Agent(Endpoint),
    Ssh(Login),
}

impl Host {
    fn parse(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("ssh") => {
                Login::parse(rest).map(Self::Ssh)
            }
            None if text.contains('@') => {
                Err("a user goes before a host name only after ssh://".to_owned())
            }
            _ => Endpoint::parse(text, AGENT_PORT).map(Self::Agent),
        }
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Agent(endpoint) => endpoint.fmt(f),
            Self::Ssh(login) => login.fmt(f),
        }
    }
}

/// Hosts in the order first named, each once.
#[derive(Default)]
pub struct HostList {
    hosts: Vec<Host>,
    seen: HashSet<Host>,
    /// Repeats count too, so that a long file of ranges is refused before it takes long.
    named: usize,
}

impl HostList {
    pub fn into_hosts(self) -> Vec<Host> {
        self.hosts
    }

    /// One entry a line, or several with commas. `#` starts a comment, and MPI's `slots=8` is ignored.
    pub fn add_file(&mut self, text: &str) -> Result<(), String> {
        for (line, number) in text.lines().zip(1..) {
            self.add_line(line)
                .map_err(|problem| format!("line {number}: {problem}"))?;
        }
        Ok(())
    }

    fn add_line(&mut self, line: &str) -> Result<(), String> {
        let (line, _comment) = line.split_once('#').unwrap_or((line, ""));
        let mut words = line.split_whitespace();
        let mut list = words.next().unwrap_or_default().to_owned();
        for word in words {
            if word.contains('=') {
                continue;
            }
            if !list.ends_with(',') && !word.starts_with(',') {
                let word = excerpt(word);
                return Err(format!("{word:?} follows the host; write one host a line"));
            }
            list.push_str(word);
        }
        self.add_list(&list)
    }

    /// Entries with commas or spaces between them.
    pub fn add_list(&mut self, list: &str) -> Result<(), String> {
        for entry in split_entries(list) {
            let entry = entry.trim_matches(['"', '\'']);
            if !entry.is_empty() {
                self.add_entry(entry)
                    .map_err(|problem| format!("{:?}: {problem}", excerpt(entry)))?;
            }
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &str) -> Result<(), String> {
        if entry.len() > LONGEST_ENTRY {
            return Err(too_long());
        }
        for name in expand(entry)? {
            let host = Host::parse(&name)?;
            self.named += 1;
            if self.seen.insert(host.clone()) {
                self.hosts.push(host);
            }
            if self.hosts.len() > MAX_HOSTS || self.named > 50 * MAX_HOSTS {
                return Err(too_many());
            }
        }
        Ok(())
    }
}

fn too_many() -> String {
    format!("that is past the limit of {MAX_HOSTS} hosts")
}

fn too_long() -> String {
    "it is too long".to_owned()
}

fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}

/// Splits at commas and spaces, but for those inside brackets, which belong to a range.
fn split_entries(list: &str) -> Vec<&str> {
    let mut entries = Vec::new();
    let mut start = 0;
    let mut in_brackets = false;
    for (position, c) in list.char_indices() {
        if c == '[' {
            in_brackets = true;
        } else if c == ']' {
            in_brackets = false;
        } else if !in_brackets && (c == ',' || c.is_whitespace()) {
            entries.push(&list[start..position]);
            start = position + c.len_utf8();
        }
    }
    entries.push(&list[start..]);
    entries
}

/// Spells out Slurm's ranges, as in `rack[1-2]-node[01-16,20]`.
fn expand(entry: &str) -> Result<Vec<String>, String> {
    let mut names = vec![String::new()];
    let mut rest = entry;
    while let Some((before, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').ok_or("a bracket is not closed")?;
        let is_ipv6 = inside.contains(':');
        let choices = if is_ipv6 {
            vec![format!("[{inside}]")]
        } else {
            numbers(inside)?
        };
        if names.len() * choices.len() > MAX_HOSTS {
            return Err(too_many());
        }
        if names[0].len() + before.len() + choices[0].len() > LONGEST_PIECE {
            return Err(too_long());
        }
        let mut longer_names = Vec::new();
        for name in &names {
            for choice in &choices {
                longer_names.push(format!("{name}{before}{choice}"));
            }
        }
        names = longer_names;
        rest = after;
    }
    if rest.len() > LONGEST_PIECE {
        return Err(too_long());
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// Spells out `01-16,20`. A number is padded to the width of its range's first.
fn numbers(ranges: &str) -> Result<Vec<String>, String> {
    let mut numbers = Vec::new();
    for range in ranges.split(',').map(str::trim) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let low = number(first)?;
        let high = number(last)?;
        if high < low {
            return Err("a range runs backwards".to_owned());
        }
        let room = MAX_HOSTS - numbers.len();
        if high - low >= room as u64 {
            return Err(too_many());
        }
        let width = first.len();
        for number in low..=high {
            numbers.push(format!("{number:0width$}"));
        }
    }
    Ok(numbers)
}

fn number(digits: &str) -> Result<u64, String> {
    const MOST_DIGITS: usize = 20;
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err("a range must look like [01-16,20]".to_owned());
    }
    match digits.parse() {
        Ok(number) if digits.len() <= MOST_DIGITS => Ok(number),
        _ => Err(too_many()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Result<Vec<String>, String> {
        let mut list = HostList::default();
        list.add_file(text)?;
        Ok(list.into_hosts().iter().map(Host::to_string).collect())
    }

    #[test]
    fn a_file_as_people_keep_it_reads_like_a_clean_one() {
        let file = "# rack 1\n\n  A slots=8 max_slots=8 # spare\nhttp://a:9777/\na/metrics\nb:80, c\nhttps://d\n::1\n[::1]\n[fe80::2]:90\nn[08-10,3]x[1-2]:5\n";
        let hosts = read(file).unwrap();
        assert_eq!(
            hosts[..7],
            [
                "a:9777",
                "b:80",
                "c:9777",
                "https://d:443",
                "[::1]:9777",
                "[fe80::2]:90",
                "n08x1:5"
            ]
        );
        assert_eq!(
            (hosts.len(), hosts.last().unwrap().as_str()),
            (14, "n3x2:5")
        );
    }

    #[test]
    fn ssh_hosts_stand_beside_agents() {
        let file = "a\nssh://a\nSSH://me@Box[1-2]:2222/ slots=8\nssh://[::1]:22\nssh://a\n";
        assert_eq!(
            read(file).unwrap().join(" "),
            "a:9777 ssh://a ssh://me@Box1:2222 ssh://me@Box2:2222 ssh://[::1]:22"
        );
    }

    #[test]
    fn a_bad_line_is_named_with_its_cause() {
        let cases = [
            ("a:99999", "port"),
            ("a b", "one host a line"),
            ("n[1-", "not closed"),
            ("n[9-1]", "backwards"),
            ("n[a-c]", "must look like"),
            ("ftp://a", "http"),
            ("me@a", "host name"),
            ("10.0.0.256", "host name"),
            ("n[0-99999999999]", "limit of 10000"),
            ("n[1-999][1-999]", "limit of 10000"),
        ];
        for (line, cause) in cases {
            let message = read(&format!("ok\n\n{line}\n")).unwrap_err();
            assert!(
                message.starts_with("line 3: ") && message.contains(cause),
                "{message}"
            );
        }
    }

    proptest! {
        #![proptest_config(testkit::seeded(2000))]

        #[test]
        fn whatever_is_accepted_is_a_url_that_reads_back(text in r"(https?://)?[a-c0-3:,./\[\]é =#\n-]{0,24}") {
            for host in read(&text).unwrap_or_default() {
                let endpoint = Endpoint::parse(&host, AGENT_PORT).unwrap();
                prop_assert!(url::Url::parse(&endpoint.url("/")).is_ok());
                prop_assert_eq!(endpoint.to_string(), host);
            }
        }
    }
}
