//! From what the user names to the file to read.

use std::fs;
use std::path::{Path, PathBuf};

use super::files::{self, PICKLE, unreadable};
use crate::Error;
use crate::system::Env;
use crate::text::excerpt;
use crate::text::user_file::read_user_file;

pub(super) const CONFIG: &str = "config.json";
pub(super) const INDEX: &str = "model.safetensors.index.json";

/// The variables that say where Hugging Face's cache is, the first that is set counting, and the way from each.
const CACHE_PLACES: [(&str, &str); 6] = [
    ("HF_HUB_CACHE", ""),
    ("HUGGINGFACE_HUB_CACHE", ""),
    ("HF_HOME", "hub"),
    ("XDG_CACHE_HOME", "huggingface/hub"),
    ("HOME", ".cache/huggingface/hub"),
    ("USERPROFILE", ".cache/huggingface/hub"),
];

pub(super) enum Source {
    Gguf(PathBuf),
    /// One of the files, or their index.
    Safetensors(PathBuf),
    Config(PathBuf),
}

pub(super) fn find(name: &Path, env: &Env) -> Result<Source, Error> {
    match fs::metadata(name) {
        Ok(_) if name.join("snapshots").is_dir() && name.join("blobs").is_dir() => {
            in_repository(name)
        }
        Ok(metadata) if metadata.is_dir() => in_folder(name),
        Ok(metadata) if metadata.is_file() => by_content(name),
        // A config can come through a pipe.
        Ok(_) => Ok(Source::Config(name.to_owned())),
        Err(cause) => match repository_of(name, env) {
            Some(repository) if repository.is_dir() => in_repository(&repository),
            Some(repository) => Err(unreadable(
                name,
                format!(
                    "it is no file or folder, and Hugging Face's cache has no {}; nothing is downloaded, so get at least the model's config.json",
                    repository.display()
                ),
            )),
            None => Err(unreadable(name, cause)),
        },
    }
}

/// Ollama's files have no extension, and a file that is cut short may have nothing else.
fn by_content(path: &Path) -> Result<Source, Error> {
    let start = files::read(path, |file, _| files::start_of(&file))?;
    let name = name_of(path);
    if name.starts_with("adapter_") {
        Err(unreadable(
            path,
            "it is an adapter, and not a whole model; name the model that it adapts",
        ))
    } else if start.starts_with(b"GGUF") || name.ends_with(".gguf") {
        Ok(Source::Gguf(path.to_owned()))
    } else if name.ends_with(".safetensors")
        || name == INDEX
        || start.get(4..9) == Some(b"\0\0\0\0{")
    {
        Ok(Source::Safetensors(path.to_owned()))
    } else if is_pickle(name) {
        Err(unreadable(path, PICKLE))
    } else {
        Ok(Source::Config(path.to_owned()))
    }
}

fn in_folder(folder: &Path) -> Result<Source, Error> {
    let paths = listing(folder).map_err(|cause| unreadable(folder, cause))?;
    let named = |name: &str| paths.iter().find(|path| name_of(path) == name);
    // A folder can hold a second copy, and these are what transformers takes.
    if let Some(file) = named("model.safetensors").or(named(INDEX)) {
        return Ok(Source::Safetensors(file.clone()));
    }
    let mut models = models_among(&paths, &[".gguf", ".safetensors"]);
    if models.is_empty() {
        // A repository of GGUF files can have a folder for each type, beside the config of the original.
        let deeper: Vec<PathBuf> = paths
            .iter()
            .filter_map(|path| listing(path).ok())
            .flatten()
            .collect();
        models = models_among(&deeper, &[".gguf"]);
    }
    let pickle = paths.iter().find(|path| is_pickle(name_of(path)));
    match (&models[..], pickle, named(CONFIG)) {
        ([model], ..) => by_content(model),
        ([_, _, ..], ..) => {
            let names: Vec<&str> = models
                .iter()
                .map(|path| {
                    path.strip_prefix(folder)
                        .ok()
                        .and_then(Path::to_str)
                        .unwrap_or_default()
                })
                .collect();
            Err(unreadable(
                folder,
                format!(
                    "it holds {} models, so name one: {}",
                    names.len(),
                    excerpt(&names.join(", "))
                ),
            ))
        }
        ([], Some(pickle), _) => Err(unreadable(pickle, PICKLE)),
        ([], None, Some(config)) => by_content(config),
        ([], None, None) => Err(unreadable(
            folder,
            "it holds no GGUF file, no safetensors of a whole model and no config.json",
        )),
    }
}

/// The first file of each whole model.
fn models_among(paths: &[PathBuf], extensions: &[&str]) -> Vec<PathBuf> {
    let mut models = Vec::new();
    for path in paths {
        let name = name_of(path);
        let is_part = name.contains("mmproj") || name.starts_with("adapter_");
        if !is_part && extensions.iter().any(|end| name.ends_with(end)) {
            let first = files::shards_of(path).and_then(|mut shards| shards.next());
            models.push(first.unwrap_or(path.clone()));
        }
    }
    models.dedup();
    models
}

fn is_pickle(name: &str) -> bool {
    (name.starts_with("pytorch_model") && name.ends_with(".bin"))
        || [".pt", ".pth", ".ckpt", ".pkl"]
            .iter()
            .any(|end| name.ends_with(end))
}

/// Where the cache would keep `owner/name`, if that can be a model's name.
fn repository_of(name: &Path, env: &Env) -> Option<PathBuf> {
    let name = name.to_str()?;
    let is_word = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let is_file = [".gguf", ".safetensors", ".json"]
        .iter()
        .any(|end| name.ends_with(end));
    if is_file || !name.splitn(2, '/').all(is_word) {
        return None;
    }
    let set = |variable| {
        env.get_os(variable)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    let mut cache = CACHE_PLACES
        .iter()
        .find_map(|(variable, way)| Some(set(variable)?.join(way)))?;
    if let Ok(rest) = cache.strip_prefix("~") {
        cache = set("HOME")?.join(rest);
    }
    Some(cache.join(format!("models--{}", name.replace('/', "--"))))
}

/// Takes the revision that `main` names, or the only one.
fn in_repository(repository: &Path) -> Result<Source, Error> {
    let folder = repository.join("snapshots");
    let mut revisions = listing(&folder).map_err(|cause| unreadable(&folder, cause))?;
    match read_user_file(&repository.join("refs/main"), 1 << 10) {
        Ok(main) => revisions.retain(|revision| name_of(revision) == main.trim()),
        Err(cause) => log::debug!("{} names no main revision: {cause}", repository.display()),
    }
    let [revision] = &revisions[..] else {
        return Err(unreadable(
            &folder,
            "it has no main revision; name the folder of one",
        ));
    };
    let source = in_folder(revision)?;
    // The weights get their name in the revision only once they are whole.
    if let Source::Config(config) = &source
        && let Ok(blobs) = listing(&repository.join("blobs"))
        && blobs
            .iter()
            .any(|blob| name_of(blob).ends_with(".incomplete"))
    {
        let cause = format!(
            "its download is cut off or under way; finish it, or name {}",
            config.display()
        );
        return Err(unreadable(repository, cause));
    }
    Ok(source)
}

/// Without hidden files, such as those that macOS leaves beside each real one.
pub(super) fn listing(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder)? {
        paths.push(entry?.path());
    }
    paths.retain(|path| !name_of(path).starts_with('.'));
    paths.sort();
    Ok(paths)
}

pub(super) fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}
