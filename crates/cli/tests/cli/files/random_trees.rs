//! For seeded trees and edits, `apply` leaves what the agent would have left in the user's own folder.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

use super::*;

const FOLDERS: [&str; 5] = ["", "a/", "a/b c/", "secret/", "ü/"];

/// Shell scripts for the project's first state, the user's edits before and after the run, and the agent's.
#[derive(Debug, Default)]
struct Story {
    start: String,
    uncommitted: String,
    agent: String,
    meanwhile: String,
}

impl Story {
    fn add_file(&mut self, number: u32, rng: &mut StdRng) {
        let (folder, ending) = (*FOLDERS.choose(rng).unwrap(), *["txt", "txt", "nb"].choose(rng).unwrap());
        let (file, renamed) =
            (format!("'{folder}{number}.{ending}'"), format!("'{folder}new/{number}.{ending}'"));
        let mode = *["644", "644", "600", "755"].choose(rng).unwrap();
        let make = format!(
            "mkdir -p './{folder}'; seq -f 'file {number} line %g' 30 > {file}; chmod {mode} {file}\n"
        );
        let is_tracked = rng.random_bool(0.8);
        *(if is_tracked { &mut self.start } else { &mut self.uncommitted }) += &make;

        let (edit, rename) = (
            format!("sed -i '2s/line/edited/' {file}"),
            format!("mkdir -p '{folder}new'; mv {file} {renamed}"),
        );
        let (action, keeps_contents) = match rng.random_range(0..9) {
            0 | 1 => (edit, true),
            2 => (rename, true),
            3 => (format!("{edit}; {rename}"), true),
            4 if mode != "600" => {
                (format!("chmod {} {file}", if mode == "644" { "755" } else { "644" }), true)
            }
            5 if mode != "600" => (format!("rm {file}; ln -s elsewhere {file}"), false),
            6 if mode != "600" => (format!("rm {file}; mkdir {file}; echo {number} > {file}/inside"), false),
            7 if mode != "600" => (format!("rm {file}; echo {number} > '{folder}other {number}'"), false),
            _ => (String::new(), true),
        };
        if action.is_empty() && !is_tracked {
            self.uncommitted += &format!("echo '{PRIVATE}' >> {file}\n");
        }
        if keeps_contents && ending == "nb" {
            self.uncommitted += &format!("sed -i '2a OUT {number}' {file}\n");
        }
        if keeps_contents && is_tracked && rng.random_bool(0.3) {
            self.uncommitted += &format!("sed -i '15s/line/{PRIVATE}/' {file}\n");
        }
        if keeps_contents && rng.random_bool(0.4) {
            self.meanwhile += &format!("sed -i '28s/line/mine/' {file}\n");
        }
        self.agent += &(action + "\n");
    }
}

#[test]
fn apply_matches_the_same_edits_made_in_place_and_the_branch_has_nothing_private() {
    for seed in 0..10 {
        let (mut rng, mut story) = (StdRng::seed_from_u64(seed), Story::default());
        (0..12).for_each(|number| story.add_file(number, &mut rng));
        let project = Project::new();
        project.with_filters().agent("mender", &story.agent).sh(&story.start);
        project.commit().sh(&story.uncommitted);

        project.make_result();
        project.sh(&story.meanwhile);
        copy_tree(&project.dir, &project.outside("in-place"));
        project.sh(&format!("cd ../in-place\n{}", story.agent));
        project.call(&["apply", "last"]).exits(0);

        assert_eq!(
            Picture::of(&project.dir),
            Picture::of(&project.outside("in-place")),
            "seed {seed}: {story:#?}"
        );
        for private in [PRIVATE, "sbe zl rlrf bayl", "OUT "] {
            assert!(!project.has_object_with(".git".as_ref(), private), "seed {seed}: {private}");
        }
    }
}
