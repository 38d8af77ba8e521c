//! Private folders for the backends that cannot mount.
//!
//! There a program sees the machine's own paths, and may only be refused them. So its variables name the private folders
//! themselves, and what bubblewrap would mount in one of those is put there as a link.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::policy::{Place, Policy, in_real_home};
use crate::error::IoContext;
use crate::workspace::files;
use crate::{Env, Error};

pub(super) fn apply(
    policy: &Policy,
    env: &Env,
    variables: &mut BTreeMap<String, String>,
) -> Result<(), Error> {
    for (path, place) in &policy.places {
        let (Place::Read(source) | Place::Write(source) | Place::Private(source)) = place else { continue };
        if let Some((folder, inside)) = path.parent().and_then(|parent| stand_in(policy, parent, path)) {
            link(folder, inside, source)?;
        }
    }
    for (name, value) in
        variables.iter_mut().filter(|(_, value)| value.starts_with('/') && !value.contains(':'))
    {
        let path = in_real_home(env, Path::new(value));
        if let Some((folder, inside)) = stand_in(policy, &path, &path)
            && (name.starts_with("XDG_") || inside.as_os_str().is_empty())
        {
            *value = PathBuf::from_iter(folder.join(inside).components()).to_string_lossy().into_owned();
        }
    }
    Ok(())
}

/// The private folder that decides about `decided`, and the rest of `path` from there.
fn stand_in<'p>(policy: &'p Policy, decided: &Path, path: &'p Path) -> Option<(&'p Path, &'p Path)> {
    let (above, Place::Private(folder)) = policy.around(decided)? else { return None };
    Some((folder, path.strip_prefix(above).ok()?))
}

/// Puts a link to `source` in a private folder, where a program may have left anything.
fn link(folder: &Path, inside: &Path, source: &Path) -> Result<(), Error> {
    let link = folder.join(inside);
    if !files::has_real_parents(folder, inside) || fs::read_link(&link).is_ok_and(|target| target == source) {
        return Ok(());
    }
    files::remove(&link)?;
    files::create_parent(&link)?;
    std::os::unix::fs::symlink(source, &link).cannot("create", &link)
}
