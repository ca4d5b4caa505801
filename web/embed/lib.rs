//! The built web UI. The local host serves it from here, and `provision` uploads it.

use include_dir::{Dir, DirEntry, include_dir};

static SITE: Dir = include_dir!("$OUT_DIR/dist");

pub struct Asset {
    /// Without a leading slash.
    pub path: String,
    pub bytes: &'static [u8],
    pub content_type: String,
    pub cache_control: &'static str,
}

pub fn asset(path: &str) -> Option<Asset> {
    let kind = mime_guess::from_path(path).first_or_octet_stream();
    let charset = if kind.type_() == "text" { "; charset=utf-8" } else { "" };
    Some(Asset {
        path: path.to_owned(),
        bytes: SITE.get_file(path)?.contents(),
        content_type: format!("{kind}{charset}"),
        // A file under assets/ has its content's hash in its name.
        cache_control: if path.starts_with("assets/") {
            "public, max-age=31536000, immutable"
        } else {
            "no-cache"
        },
    })
}

pub fn assets() -> Vec<Asset> {
    let (mut entries, mut assets): (Vec<&DirEntry>, _) =
        (SITE.entries().iter().collect(), Vec::new());
    while let Some(entry) = entries.pop() {
        entries.extend(entry.children());
        assets.extend(entry.path().to_str().and_then(asset));
    }
    assets
}
