//! A subset of what a session's turns changed.

use std::{collections::BTreeSet, fmt};

use echo_store::records::SelectionRecord;

/// The adjacent lines that one edit replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RegionId {
    pub(crate) step_id: i64,
    /// The index of its first line in the text before the edit.
    pub(crate) line_index: u32,
}

/// Whole steps, and single regions of edits.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Selection {
    step_ids: BTreeSet<i64>,
    region_ids: BTreeSet<RegionId>,
}

impl Selection {
    pub(crate) fn from_steps(step_ids: impl IntoIterator<Item = i64>) -> Self {
        Self { step_ids: step_ids.into_iter().collect(), region_ids: BTreeSet::new() }
    }

    pub(crate) fn from_regions(region_ids: impl IntoIterator<Item = RegionId>) -> Self {
        Self { step_ids: BTreeSet::new(), region_ids: region_ids.into_iter().collect() }
    }

    /// Whether it has the whole step.
    pub(crate) fn contains_step(&self, step_id: i64) -> bool {
        self.step_ids.contains(&step_id)
    }

    /// Whether it has the region, by itself or as part of its step.
    pub(crate) fn contains_region(&self, region_id: RegionId) -> bool {
        self.contains_step(region_id.step_id) || self.region_ids.contains(&region_id)
    }

    /// Whether it has a single region of the step.
    pub(crate) fn has_region_of(&self, step_id: i64) -> bool {
        self.list_regions_of(step_id).next().is_some()
    }

    fn list_regions_of(&self, step_id: i64) -> impl Iterator<Item = &RegionId> {
        self.region_ids.range(RegionId { step_id, line_index: 0 }..=RegionId { step_id, line_index: u32::MAX })
    }

    /// Returns the part of it that belongs to `step_ids`.
    pub(crate) fn filter_steps(&self, step_ids: impl IntoIterator<Item = i64>) -> Self {
        let mut part = Self::default();
        for step_id in step_ids {
            part.step_ids.extend(self.step_ids.get(&step_id));
            part.region_ids.extend(self.list_regions_of(step_id));
        }
        part
    }

    /// Returns its steps, or `None` if it names any single region.
    pub(crate) fn list_whole_steps(&self) -> Option<BTreeSet<i64>> {
        self.region_ids.is_empty().then(|| self.step_ids.clone())
    }

    /// Returns the id of every step of which it has a part.
    pub(crate) fn list_affected_steps(&self) -> BTreeSet<i64> {
        let region_step_ids = self.region_ids.iter().map(|region_id| region_id.step_id);
        self.step_ids.iter().copied().chain(region_step_ids).collect()
    }

    pub(crate) fn add_step(&mut self, step_id: i64) {
        self.step_ids.insert(step_id);
    }

    /// Removes the steps, and any single regions of them.
    pub(crate) fn remove_steps(&mut self, step_ids: impl IntoIterator<Item = i64>) {
        let part = self.filter_steps(step_ids);
        self.remove_selection(&part);
    }

    pub(crate) fn add_selection(&mut self, other: &Self) {
        self.step_ids.extend(&other.step_ids);
        self.region_ids.extend(&other.region_ids);
    }

    pub(crate) fn remove_selection(&mut self, other: &Self) {
        for step_id in &other.step_ids {
            self.step_ids.remove(step_id);
        }
        for region_id in &other.region_ids {
            self.region_ids.remove(region_id);
        }
    }
}

/// Equal selections have the same text, and others do not.
impl fmt::Display for Selection {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step_id in &self.step_ids {
            write!(formatter, "{step_id} ")?;
        }
        for RegionId { step_id, line_index } in &self.region_ids {
            write!(formatter, "{step_id}:{line_index} ")?;
        }
        Ok(())
    }
}

impl From<&Selection> for SelectionRecord {
    fn from(selection: &Selection) -> Self {
        Self {
            steps: selection.step_ids.iter().copied().collect(),
            regions: selection.region_ids.iter().map(|region_id| (region_id.step_id, region_id.line_index)).collect(),
        }
    }
}

impl From<SelectionRecord> for Selection {
    fn from(record: SelectionRecord) -> Self {
        Self {
            step_ids: record.steps.into_iter().collect(),
            region_ids: record
                .regions
                .into_iter()
                .map(|(step_id, line_index)| RegionId { step_id, line_index })
                .collect(),
        }
    }
}
