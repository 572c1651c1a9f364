//! A device's leases, as far as metrics carry them: that there are some, and whose.

use std::collections::BTreeMap;

use accelinfo::LeaseHolder;

/// A count is never spelt out as that many holders, as one short series could ask for any number.
#[derive(Default)]
pub struct LeaseSeries {
    count: Option<f64>,
    /// How many each user has.
    users: BTreeMap<String, f64>,
}

impl LeaseSeries {
    /// Takes the series if it is one of leases. `label` gives the value of a label.
    pub fn add<'a>(&mut self, name: &str, label: impl Fn(&str) -> Option<&'a str>, value: f64) {
        if name == "device_leases" {
            self.count = Some(value);
        } else if name == "user_leases"
            && let Some(user) = label("user")
        {
            self.users.insert(user.to_owned(), value);
        }
    }

    /// One for each user, and one for all the leases that have no name. `None` if the agent cannot read them.
    pub fn into_holders(self) -> Option<Vec<LeaseHolder>> {
        let mut unnamed = self.count?;
        let mut holders = Vec::new();
        for (user, count) in self.users {
            let mut holder = LeaseHolder::default();
            holder.user = Some(user);
            holders.push(holder);
            unnamed -= count;
        }
        if unnamed > 0.0 {
            holders.push(LeaseHolder::default());
        }
        Some(holders)
    }
}
