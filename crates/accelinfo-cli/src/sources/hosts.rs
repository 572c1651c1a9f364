//! Lists of hosts, as people keep them.

use std::collections::HashSet;

use super::endpoint::{Endpoint, LONGEST_NAME};

pub const MAX_HOSTS: usize = 10_000;
const AGENT_PORT: u16 = 9777;

/// Hosts in the order first named, each once.
#[derive(Default)]
pub struct HostList {
    endpoints: Vec<Endpoint>,
    seen: HashSet<Endpoint>,
    /// Repeats count too, so that a long file of ranges is refused before it takes long.
    named: usize,
}

impl HostList {
    pub fn into_endpoints(self) -> Vec<Endpoint> {
        self.endpoints
    }

    /// One entry a line, or several with commas. `#` starts a comment, and MPI's `slots=8` is ignored.
    pub fn add_file(&mut self, text: &str) -> Result<(), String> {
        for (line, number) in text.lines().zip(1..) {
            let line = line.split('#').next().unwrap_or_default();
            let words: Vec<&str> = line
                .split_whitespace()
                .enumerate()
                .filter(|(place, word)| *place == 0 || !word.contains('='))
                .map(|(_, word)| word)
                .collect();
            let outcome = match words
                .windows(2)
                .find(|pair| !pair[0].ends_with(',') && !pair[1].starts_with(','))
            {
                Some(pair) => Err(format!(
                    "{:?} follows the host; write one host a line",
                    excerpt(pair[1])
                )),
                None => self.add_list(&words.concat()),
            };
            outcome.map_err(|problem| format!("line {number}: {problem}"))?;
        }
        Ok(())
    }

    /// Entries with commas or spaces between them. Commas inside brackets belong to a range.
    pub fn add_list(&mut self, list: &str) -> Result<(), String> {
        let mut in_brackets = false;
        let entries = list.split(|c: char| {
            in_brackets = c == '[' || (in_brackets && c != ']');
            !in_brackets && (c == ',' || c.is_whitespace())
        });
        for entry in entries
            .map(|entry| entry.trim_matches(['"', '\'']))
            .filter(|entry| !entry.is_empty())
        {
            self.add_entry(entry)
                .map_err(|problem| format!("{:?}: {problem}", excerpt(entry)))?;
        }
        Ok(())
    }

    fn add_entry(&mut self, entry: &str) -> Result<(), String> {
        const LONGEST_ENTRY: usize = 64 << 10;
        if entry.len() > LONGEST_ENTRY {
            return Err("it is too long".to_owned());
        }
        for name in expand(entry)? {
            let endpoint = Endpoint::parse(&name, AGENT_PORT)?;
            self.named += 1;
            if self.seen.insert(endpoint.clone()) {
                self.endpoints.push(endpoint);
            }
            if self.endpoints.len() > MAX_HOSTS || self.named > 50 * MAX_HOSTS {
                return Err(too_many());
            }
        }
        Ok(())
    }
}

fn too_many() -> String {
    format!("that is past the limit of {MAX_HOSTS} hosts")
}

fn excerpt(text: &str) -> String {
    text.chars().take(60).collect()
}

/// Spells out Slurm's ranges, as in `rack[1-2]-node[01-16,20]`.
fn expand(entry: &str) -> Result<Vec<String>, String> {
    let (mut names, mut rest) = (vec![String::new()], entry);
    while let Some((before, after)) = rest.split_once('[') {
        let (inside, after) = after.split_once(']').ok_or("a bracket is not closed")?;
        let choices = if inside.contains(':') {
            vec![format!("[{inside}]")]
        } else {
            numbers(inside)?
        };
        if names.len() * choices.len() > MAX_HOSTS {
            return Err(too_many());
        }
        if names[0].len() + before.len() + choices[0].len() > 2 * LONGEST_NAME {
            return Err("it is too long".to_owned());
        }
        names = names
            .iter()
            .flat_map(|name| {
                choices
                    .iter()
                    .map(move |choice| format!("{name}{before}{choice}"))
            })
            .collect();
        rest = after;
    }
    if rest.len() > 2 * LONGEST_NAME {
        return Err("it is too long".to_owned());
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

fn numbers(ranges: &str) -> Result<Vec<String>, String> {
    let mut numbers = Vec::new();
    for range in ranges.split(',').map(str::trim) {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let number = |digits: &str| match digits.parse::<u64>() {
            _ if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) => {
                Err("a range must look like [01-16,20]".to_owned())
            }
            parsed => parsed
                .ok()
                .filter(|_| digits.len() <= 20)
                .ok_or_else(too_many),
        };
        let (low, high) = (number(first)?, number(last)?);
        if high.checked_sub(low).ok_or("a range runs backwards")?
            >= (MAX_HOSTS - numbers.len()) as u64
        {
            return Err(too_many());
        }
        numbers.extend((low..=high).map(|number| format!("{number:0width$}", width = first.len())));
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(text: &str) -> Result<Vec<String>, String> {
        let mut list = HostList::default();
        list.add_file(text)?;
        Ok(list
            .into_endpoints()
            .iter()
            .map(Endpoint::to_string)
            .collect())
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
                prop_assert!(endpoint.url("/").parse::<hyper::Uri>().is_ok());
                prop_assert_eq!(endpoint.to_string(), host);
            }
        }
    }
}
