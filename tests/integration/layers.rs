//! The direction of the library's imports, and what must go through a seam.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// Each may import only those before it.
const LAYERS: [&str; 20] = [
    "error",
    "runtime",
    "model",
    "settings",
    "aws",
    "read",
    "transform",
    "order",
    "write",
    "readback",
    "writeback",
    "compare",
    "report",
    "pipeline",
    "load",
    "commands",
    "lambda",
    "local",
    "cli",
    "fuzzing",
];

type Module = Vec<String>;

/// The code of each module, without its comments and its tests.
fn modules() -> BTreeMap<Module, String> {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    for file in walkdir::WalkDir::new(&source).into_iter().map(Result::unwrap).filter(|it| it.file_type().is_file()) {
        let path = file.path().strip_prefix(&source).unwrap().with_extension("");
        let module: Module = path.iter().map(|it| it.to_str().unwrap().to_owned()).filter(|it| it != "mod").collect();
        if module.iter().any(|name| ["bin", "lib", "simulation", "tests"].contains(&name.as_str())) {
            continue;
        }
        let text = std::fs::read_to_string(file.path()).unwrap();
        let code = text.lines().take_while(|line| *line != "mod tests {");
        modules.insert(module, code.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n"));
    }
    modules
}

/// The paths that start with `crate::` or `super::`, made absolute. One in braces gives a path for each name.
fn paths_in(module: &Module, code: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    for (start, base) in [("crate::", &[][..]), ("super::", &module[..module.len() - 1])] {
        for rest in code.split(start).skip(1) {
            let end = rest.find(|it: char| !it.is_alphanumeric() && !"_:".contains(it)).unwrap_or(rest.len());
            let steps = rest[..end].split("::").filter(|step| !step.is_empty()).map(str::to_owned);
            let path: Module = base.iter().cloned().chain(steps).collect();
            match rest[end..].strip_prefix('{').and_then(|inside| inside.split_once('}')) {
                Some((names, _)) => {
                    let names = names.split(',').map(str::trim).filter(|name| !name.is_empty());
                    paths.extend(names.map(|name| [path.clone(), vec![name.to_owned()]].concat()));
                }
                None => paths.push(path),
            }
        }
    }
    paths
}

/// The modules that each one needs: those that it names, and its own children.
fn imports(modules: &BTreeMap<Module, String>) -> BTreeMap<Module, BTreeSet<Module>> {
    let owner =
        |path: Module| (1..=path.len()).rev().map(|end| path[..end].to_vec()).find(|it| modules.contains_key(it));
    let of_module = |(module, code): (&Module, &String)| {
        let children = modules.keys().filter(|other| other[..other.len() - 1] == module[..]).cloned();
        let named = paths_in(module, code).into_iter().map(|path| owner(path).unwrap_or_default());
        (module.clone(), named.chain(children).filter(|other| other != module).collect())
    };
    modules.iter().map(of_module).collect()
}

/// The modules that are in a circle of imports, or that lead to one.
fn in_circles(mut imports: BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    while let Some((lowest, _)) = imports.iter().find(|(_, needed)| needed.iter().all(|it| !imports.contains_key(it))) {
        imports.remove(&lowest.clone());
    }
    imports.keys().map(|module| module.join("::")).collect()
}

#[test]
fn a_layer_imports_only_those_before_it() {
    let rank = |module: &Module| {
        let layer = LAYERS.iter().position(|layer| module.first().is_some_and(|name| name == layer));
        layer.unwrap_or_else(|| {
            panic!("{module:?} is in no layer; import from the module, and not from the crate's root")
        })
    };
    let imports = imports(&modules());
    assert!(
        imports.iter().any(|(module, needed)| module[0] == "pipeline" && needed.contains(&vec!["write".to_owned()]))
    );
    for (module, needed) in &imports {
        for other in needed {
            assert!(rank(other) <= rank(module), "{module:?} imports {other:?}");
        }
    }
}

/// A `mod.rs` counts as needing the files of its folder, so they must import each other by name.
#[test]
fn no_file_imports_one_that_leads_back_to_it() {
    assert_eq!(in_circles(imports(&modules())), [""; 0]);
}

#[test]
fn a_circle_between_the_files_of_a_folder_is_found() {
    let circle = |code_of_b: &str| {
        let files = [("top", ""), ("top/a", "use super::{b, c};"), ("top/b", code_of_b), ("top/c", "")];
        let modules = files.map(|(path, code)| (path.split('/').map(str::to_owned).collect(), code.to_owned()));
        in_circles(imports(&modules.into()))
    };
    assert_eq!(circle("use super::c::Thing;"), [""; 0]);
    for back in ["use super::a::Thing;", "use super::Thing;", "fn f() { crate::top::a::g() }"] {
        assert_eq!(circle(back), ["top", "top::a", "top::b"], "{back}");
    }
}

#[test]
fn time_chance_and_requests_go_through_the_seams() {
    const OUTSIDE: [&str; 7] =
        ["Instant::now", "SystemTime::now", "EPOCH.elapsed", "Uuid::now", "fastrand::", "block_on", ".send()"];
    for (module, code) in modules() {
        let is_shell = ["aws", "lambda", "local", "cli"].contains(&module[0].as_str());

        let found = OUTSIDE.iter().find(|call| code.contains(*call));
        assert!(is_shell || found.is_none(), "{module:?} has {found:?}");
        let only_computes = ["transform", "order"].contains(&module[0].as_str())
            || module.starts_with(&["read", "format"].map(String::from));
        assert!(!only_computes || !(code.contains("async ") || code.contains("crate::aws")), "{module:?} does I/O");
    }
}
