//! What one run is about, as its seed chooses it.

use std::num::NonZeroU32;
use std::time::Duration;

use fastrand::Rng;

use super::fakes::{TABLE, WORK_BUCKET};
use super::faults::between;
use super::feed::{self, BODY, COLOUR, LEFT_OUT_COLOUR, LIST, ORIGIN, Recipe, Record, VERSION};
use crate::model::{Item, Value};
use crate::settings::{Envelope, Mode, Oversize, Period, Settings, Size};

/// The key of the rules in the work bucket, for a function that waits for markers.
pub(super) const RULES: &str = "rules.toml";

/// How the files reach Riffle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Story {
    /// `riffle load` takes them one after another.
    Command,
    /// They are uploaded to one key, and the function loads them.
    Uploads { is_versioned: bool, has_state_machine: bool },
    /// They are a table's exports, and each is started before the one before it has ended.
    Exports,
    /// The third is a raw scan of the table after the first, whose values the second has orphaned.
    Restore,
    /// They are nightly snapshots under keys of their own, whose mirrors overlap. The last is then undone.
    Mirrors { by_function: bool, has_state_machine: bool },
}

impl Story {
    /// Whether the files are plain uploads, which may have any mode and format.
    fn is_ordinary(self) -> bool {
        matches!(self, Self::Command | Self::Uploads { .. })
    }

    pub(super) fn is_of_mirrors(self) -> bool {
        matches!(self, Self::Mirrors { .. })
    }

    pub(super) fn has_state_machine(self) -> bool {
        matches!(self, Self::Uploads { has_state_machine: true, .. } | Self::Mirrors { has_state_machine: true, .. })
    }
}

/// What each of a story's files is stored as.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Packaging {
    OneFile,
    Zip,
    /// The command loads it with `--together`, and the function when its marker comes.
    Folder,
}

pub(super) struct Scenario {
    pub(super) story: Story,
    pub(super) recipe: Recipe,
    pub(super) settings: Settings,
    pub(super) files: Vec<Vec<Record>>,
    pub(super) packaging: Packaging,
    pub(super) is_gzipped: bool,
    /// The items that the table has at the start.
    pub(super) old_items: Vec<Item>,
    pub(super) function_timeout: Duration,
    pub(super) function_concurrency: usize,
    /// Someone cancels and resumes loads, and presses Ctrl-C.
    pub(super) has_meddler: bool,
    pub(super) has_gc: bool,
    pub(super) has_application: bool,
}

impl Scenario {
    pub(super) fn choose(random: &mut Rng) -> Self {
        let story = match random.u8(..25) {
            0..6 => Story::Command,
            6..16 => Story::Uploads { is_versioned: random.bool(), has_state_machine: random.u8(..5) > 0 },
            16..18 => Story::Exports,
            18..20 => Story::Restore,
            _ => return Self::of_mirrors(random),
        };
        let recipe = choose_recipe(story, random);
        let packaging = match random.u8(..8) {
            0 if story.is_ordinary() => Packaging::Zip,
            1..4 if story.is_ordinary() => Packaging::Folder,
            _ => Packaging::OneFile,
        };
        let mut settings = choose_settings(story, &recipe, random);
        if packaging != Packaging::OneFile {
            // Some of the pieces hold every value as text.
            settings.types = vec![format!("{VERSION}=N").parse().unwrap()];
        }
        let file_count = match story {
            Story::Command => random.usize(1..=2),
            Story::Uploads { .. } => random.usize(1..=3),
            Story::Exports | Story::Mirrors { .. } => random.usize(2..=3),
            Story::Restore => 2,
        };
        let file = |number| recipe.file(number, story == Story::Exports && number > 0, random);
        let files = (0..file_count).map(file).collect();
        let old_item = |key| match random.u8(..8) {
            0 if story.is_ordinary() => Some(feed::tombstone(key, Value::N(4.into()))),
            ..4 => Some(feed::item(key, "old", 4)),
            _ => None,
        };
        let old_items = (0..recipe.keys).filter_map(old_item).collect();
        Self {
            story,
            recipe,
            files,
            packaging,
            old_items,
            is_gzipped: random.bool(),
            function_timeout: between(random, 8.0, 45.0),
            function_concurrency: random.choice([1, 3, 100, 100]).unwrap(),
            has_meddler: random.bool(),
            has_gc: story == Story::Restore
                || recipe.has_huge_values
                || (!settings.offload.is_empty() && random.bool()),
            has_application: story != Story::Restore && random.u8(..3) == 0,
            settings,
        }
    }

    fn of_mirrors(random: &mut Rng) -> Self {
        let story = Story::Mirrors { by_function: random.u8(..3) > 0, has_state_machine: random.u8(..5) > 0 };
        let mode = random.choice([Mode::Put, Mode::Merge]).unwrap();
        let recipe = Recipe {
            mode,
            has_lists: random.u8(..4) == 0,
            has_huge_values: random.u8(..16) == 0,
            ..choose_recipe(story, random)
        };
        // The second scope is read by queries.
        let scopes =
            ["begins_with(sk, 'k')", "begins_with(sk, 'k') AND pk IN ('p0', 'p1', 'p2', 'p3', 'p4', 'p5', 'p6')"];
        let settings = Settings {
            delete_missing: true,
            scope: random.choice(scopes).unwrap().parse().ok(),
            max_deletes: random.choice(["1", "100%", "100%"]).unwrap().parse().ok(),
            max_rcu: NonZeroU32::new(random.choice([0, 1, 3]).unwrap()),
            max_rejects: None,
            ..choose_settings(story, &recipe, random)
        };
        let files = recipe.nights(random.usize(2..=3), random);
        let old_items = (0..recipe.keys).filter(|_| random.bool()).map(|key| feed::item(key, "old", 4));
        Self {
            story,
            recipe,
            files,
            packaging: Packaging::OneFile,
            old_items: old_items.chain((0..5).map(feed::other_entity)).collect(),
            is_gzipped: random.bool(),
            function_timeout: between(random, 8.0, 45.0),
            function_concurrency: random.choice([1, 3, 100, 100]).unwrap(),
            has_meddler: random.bool(),
            has_gc: recipe.has_huge_values || !settings.offload.is_empty(),
            has_application: random.bool(),
            settings,
        }
    }

    /// How a record is written as a line, in the format that these settings read.
    pub(super) fn line_writer(&self) -> fn(&Record) -> String {
        if self.settings.dialect.is_some() {
            Record::as_dump_row
        } else if self.recipe.has_envelope {
            Record::as_event
        } else if self.recipe.has_conditions {
            Record::as_typed_json
        } else {
            Record::as_plain_json
        }
    }

    pub(super) fn waits_for_markers(&self) -> bool {
        self.packaging == Packaging::Folder && matches!(self.story, Story::Uploads { .. })
    }
}

fn choose_recipe(story: Story, random: &mut Rng) -> Recipe {
    let is_ordinary = story.is_ordinary();
    let modes = [Mode::Put, Mode::Put, Mode::Put, Mode::Insert, Mode::Newer, Mode::Merge, Mode::Update, Mode::Delete];
    let modes = [modes.as_slice(), &[Mode::Changes; 2]].concat();
    let mode = if is_ordinary { random.choice(modes).unwrap() } else { Mode::Put };
    let has_conditions = is_ordinary && mode == Mode::Put && random.u8(..3) == 0;
    let has_lists = is_ordinary && matches!(mode, Mode::Put | Mode::Merge) && !has_conditions && random.u8(..4) == 0;
    let has_versions = matches!(mode, Mode::Changes | Mode::Delete) && random.u8(..4) > 0;
    let has_versioned_changes = has_versions && mode == Mode::Changes;
    Recipe {
        mode,
        keys: random.choice([3, 12, 30]).unwrap(),
        most_records: random.choice([8, 40, 40]).unwrap(),
        body_bytes: random.choice([100, 1500, 4000]).unwrap(),
        has_conditions,
        has_lists,
        has_huge_values: is_ordinary && random.u8(..16) == 0,
        has_flaws: story != Story::Restore && random.bool(),
        has_filter: is_ordinary && random.u8(..5) == 0,
        has_versions,
        has_tombstones: has_versioned_changes && random.bool(),
        has_envelope: has_versioned_changes && random.bool(),
    }
}

fn choose_settings(story: Story, recipe: &Recipe, random: &mut Rng) -> Settings {
    let offloads = story == Story::Restore || (!recipe.has_huge_values && random.u8(..3) == 0);
    let has_limit = recipe.has_flaws && story != Story::Exports && random.u8(..4) == 0;
    let is_ordinary = story.is_ordinary();
    let is_dump = is_ordinary && recipe.is_flat() && random.u8(..3) == 0;
    let condition = |text: String| text.parse().unwrap();
    let settings = Settings {
        work_bucket: Some(WORK_BUCKET.to_owned()),
        // A small file then has several bins, and a slow pace makes its load outlast an invocation.
        memory: Some(Size(64 << 10)),
        max_wcu: NonZeroU32::new(random.choice([0, 2, 5, 20]).unwrap()),
        fan_out: random.bool().then_some(true),
        max_rejects: has_limit.then(|| random.u64(..8)),
        mode: Some(recipe.mode),
        version_attribute: (recipe.mode == Mode::Newer || recipe.has_versions).then(|| VERSION.to_owned()),
        filter: recipe.has_filter.then(|| condition(format!("coalesce({COLOUR}, 'none') <> '{LEFT_OUT_COLOUR}'"))),
        envelope: recipe.has_envelope.then_some(Envelope::Debezium),
        delete_when: (recipe.mode == Mode::Changes && !recipe.has_envelope)
            .then(|| condition(format!("{ORIGIN} IS NULL"))),
        tombstone: recipe.has_tombstones.then_some(Period(Duration::from_secs(86_400))),
        allow_deletes: true,
        oversize: recipe.has_huge_values.then_some(Oversize::Split),
        offload: if offloads { vec![format!("{BODY}=50").parse().unwrap()] } else { Vec::new() },
        split_list: recipe.has_lists.then(|| LIST.to_owned()),
        skip_unchanged: is_ordinary && !recipe.has_conditions && random.u8(..4) == 0,
        strict: is_ordinary && random.u8(..12) == 0,
        ..Settings::for_table(TABLE)
    };
    if is_dump { settings.or(feed::dump_settings()) } else { settings }
}
