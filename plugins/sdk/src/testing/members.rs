//! The member clusters of a [`FakeCluster`].

use super::FakeCluster;
use crate::{Member, MemberState};

impl FakeCluster {
    /// Adds a member that is ready and holds the objects of `cluster`, or replaces the one of its
    /// name. [`with_child`](Self::with_child) there makes a tracked child.
    pub fn with_member(mut self, name: &str, labels: &[(&str, &str)], cluster: Self) -> Self {
        let member = Member {
            name: name.into(),
            labels: labels.iter().map(|&(key, value)| (key.into(), value.into())).collect(),
            state: MemberState::Ready,
            message: String::new(),
            since: self.now,
        };
        self.members.insert(name.into(), (member, cluster));
        self
    }

    /// Puts a member that was added in this state, from the time that the clock now shows.
    pub fn member_state(mut self, name: &str, state: MemberState, message: &str) -> Self {
        let Some((member, _)) = self.members.get_mut(name) else {
            panic!("add the member {name} before setting its state");
        };
        (member.state, member.message, member.since) = (state, message.into(), self.now);
        self
    }
}
