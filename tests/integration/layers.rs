//! Data moves one way through the library's modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

#[test]
fn no_module_imports_one_that_leads_back_to_it() {
    let (source, mut imports) = (Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), BTreeMap::<_, BTreeSet<_>>::new());
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let first = file.path().strip_prefix(&source).unwrap().iter().next().unwrap().to_str().unwrap();
        let (module, text) = (first.trim_end_matches(".rs"), std::fs::read_to_string(file.path()).unwrap());
        let used = text.split("crate::").skip(1).filter_map(|rest| rest.split(|it: char| !it.is_alphanumeric()).next());
        imports.entry(module.to_owned()).or_default().extend(used.filter(|it| *it != module).map(str::to_owned));
    }
    assert!(imports["load"].contains("write"));
    while let Some(lowest) = imports.iter().find(|(_, used)| used.iter().all(|it| !imports.contains_key(it))) {
        imports.remove(&lowest.0.clone());
    }
    assert_eq!(imports, BTreeMap::new());
}
