//! Builds what the browser loads (wasm, its script and the styles) for the server to embed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "ssr")]
    dashboard::build()?;
    Ok(())
}

#[cfg(feature = "ssr")]
mod dashboard {
    use std::error::Error;
    use std::hash::{DefaultHasher, Hasher};
    use std::path::{Path, PathBuf};
    use std::process::Command;
    use std::{env, fs};

    type Result<T> = std::result::Result<T, Box<dyn Error>>;

    const TARGET: &str = "wasm32-unknown-unknown";
    /// The sources that hold views, in which Tailwind classes are looked for.
    const VIEW_SOURCES: [&str; 5] =
        ["src/app.rs", "src/components", "src/host", "src/live", "src/pages"];
    /// Everything else that the bundle or the styles are made from.
    const OTHER_SOURCES: [&str; 6] =
        ["Cargo.lock", "public", "src/address", "src/lib.rs", "crates/wire/src", "style"];
    /// Colours that `style/theme.css` defines, usable in classes such as `text-muted`.
    const THEME_COLORS: [&str; 7] = ["page", "card", "line", "ink", "muted", "link", "danger"];
    /// The width and height of each file in `public/icons`, in its own units.
    const ICON_SIZE: usize = 24;
    const SCRIPT: &str = "infill.js";
    const WASM: &str = "infill_bg.wasm";
    const STYLES: &str = "infill.css";

    /// Writes the three files to `OUT_DIR`, each also with Brotli, and sets `INFILL_BUNDLE` to a hash of them and the font.
    pub fn build() -> Result<()> {
        // A package has no `crates/`, and Cargo would run this again for ever for a path that is missing.
        for source in
            VIEW_SOURCES.into_iter().chain(OTHER_SOURCES).filter(|path| Path::new(path).exists())
        {
            println!("cargo::rerun-if-changed={source}");
        }
        println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
        // The code that `#[server]` expands to names a system that this compiler does not know.
        println!(r#"cargo::rustc-check-cfg=cfg(target_os, values("qnx"))"#);
        let out = PathBuf::from(env::var("OUT_DIR")?);
        fs::write(out.join(STYLES), styles()?)?;

        if env::var_os("CLIPPY_ARGS").is_some() {
            // Linting makes no binary, so it need not wait for a bundle.
            write_empty_bundle(&out)?;
        } else if has_wasm_target()? {
            wasm_bindgen_cli_support::Bindgen::new()
                .input_path(compile_wasm(&out)?)
                .web(true)?
                .typescript(false)
                .remove_name_section(true)
                .generate(&out)?;
        } else {
            println!(
                "cargo::warning=THE DASHBOARD WILL BE PLAIN FORMS, with no drag selection or live \
                 updates: this toolchain lacks the {TARGET} target. Run `make build`, or `rustup \
                 target add {TARGET}` and build again."
            );
            write_empty_bundle(&out)?;
        }

        let mut hasher = DefaultHasher::new();
        hasher.write(&fs::read("public/fonts/inter.woff2")?);
        for file in [SCRIPT, WASM, STYLES] {
            let bytes = fs::read(out.join(file))?;
            hasher.write(&bytes);
            fs::write(out.join(format!("{file}.br")), with_brotli(file, &bytes)?)?;
        }
        println!("cargo::rustc-env=INFILL_BUNDLE={:016x}", hasher.finish());
        Ok(())
    }

    /// Brotli's best quality saves a tenth of the bytes, and takes seconds that no visitor should wait for.
    /// The result is empty for a debug build's wasm, which is ten times the size and is only sent over loopback.
    fn with_brotli(file: &str, mut bytes: &[u8]) -> Result<Vec<u8>> {
        let (is_release, mut compressed) = (env::var("PROFILE")? == "release", Vec::new());
        if is_release || file != WASM {
            let quality = if is_release { 11 } else { 2 };
            let settings = brotli::enc::BrotliEncoderParams { quality, ..Default::default() };
            brotli::BrotliCompress(&mut bytes, &mut compressed, &settings)?;
        }
        Ok(compressed)
    }

    /// The server takes an empty script to mean that there is no bundle.
    fn write_empty_bundle(out: &Path) -> Result<()> {
        fs::write(out.join(SCRIPT), "")?;
        Ok(fs::write(out.join(WASM), "")?)
    }

    fn has_wasm_target() -> Result<bool> {
        let printed = Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]).output()?;
        let targets = Path::new(String::from_utf8(printed.stdout)?.trim()).join("lib/rustlib");
        // Adding the target rewrites rustup's list of components, which must trigger a new bundle.
        let components = targets.join("components");
        if components.exists() {
            println!("cargo::rerun-if-changed={}", components.display());
        }
        Ok(targets.join(TARGET).exists())
    }

    /// Runs a second Cargo, which compiles this crate for the browser. Returns the path of the wasm.
    fn compile_wasm(out: &Path) -> Result<PathBuf> {
        let profile = match env::var("PROFILE")?.as_str() {
            "release" => "browser",
            _ => "browser-dev",
        };
        // It goes beside Cargo's `build/` folder. OUT_DIR is a new folder for every set of features,
        // and each would compile all the dependencies again.
        let target_dir = out.ancestors().nth(3).unwrap_or(out).join("browser");
        let mut cargo = Command::new(env::var("CARGO")?);
        cargo
            .args(["rustc", "--lib", "--crate-type", "cdylib"])
            .args(["--no-default-features", "--features", "hydrate"])
            .args(["--target", TARGET, "--profile", profile, "--target-dir"])
            .arg(&target_dir)
            .env_remove("RUSTC_WORKSPACE_WRAPPER");
        // These variables describe the server's build, and would mislead the browser's.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_FEATURE_") || text.starts_with("CARGO_CFG_") {
                cargo.env_remove(name);
            }
        }
        // The server's flags may not suit wasm, but hydration needs both sides to agree on this one.
        let erased = env::var_os("CARGO_CFG_ERASE_COMPONENTS").is_some();
        let flags = if erased { "--cfg=erase_components" } else { "" };
        if !cargo.env("CARGO_ENCODED_RUSTFLAGS", flags).status()?.success() {
            return Err("the browser bundle did not compile; see the errors above".into());
        }
        Ok(target_dir.join(TARGET).join(profile).join("infill.wasm"))
    }

    /// Makes the style sheet: Tailwind's reset, the sheets in `style/`, the icons, and the Tailwind classes
    /// that the sources use.
    fn styles() -> Result<String> {
        let mut config = encre_css::Config::default();
        let mut sheet = encre_css::generate([], &config);
        sheet.extend(read_tree(Path::new("style"))?);

        sheet += &icon_classes()?;
        config.preflight = encre_css::Preflight::new_none();
        for color in THEME_COLORS {
            config.theme.colors.add(color, format!("var(--{color})"));
        }
        let mut sources = Vec::new();
        for path in VIEW_SOURCES {
            sources.extend(read_tree(Path::new(path))?);
        }
        let classes = encre_css::generate(sources.iter().map(String::as_str), &config);
        Ok(sheet + &classes)
    }

    /// A class `icon-NAME` for each file in `public/icons`. An icon is a mask in the style sheet, so
    /// it costs a page one element and the bundle nothing. They are all side by side in one picture,
    /// because the browser makes a whole document for each picture before it can paint.
    fn icon_classes() -> Result<String> {
        let mut paths: Vec<PathBuf> =
            fs::read_dir("public/icons")?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        paths.sort();
        let (mut classes, mut shapes) = (String::new(), String::new());
        for (index, path) in paths.iter().enumerate() {
            let name = path.file_stem().unwrap_or_default().to_string_lossy();
            let file = fs::read_to_string(path)?.replace('"', "'");
            let (_, body) =
                file.split_once("\n>").ok_or("an icon is not laid out as Lucide's are")?;
            let body = body.replace("</svg>", "").split_whitespace().collect::<Vec<_>>().join(" ");
            shapes += &format!("<g transform='translate({})'>{body}</g>", index * ICON_SIZE);
            classes += &format!(".icon-{name}{{--icon:{index}}}\n");
        }
        let picture = format!(
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 {} {ICON_SIZE}' fill='none' stroke='black' \
             stroke-width='2' stroke-linecap='round' stroke-linejoin='round'>{shapes}</svg>",
            paths.len() * ICON_SIZE
        );
        Ok(format!(".icon{{mask-image:url(\"data:image/svg+xml,{picture}\")}}\n{classes}"))
    }

    /// The text of every file at or under `path`, in order of name.
    fn read_tree(path: &Path) -> Result<Vec<String>> {
        if path.is_file() {
            return Ok(vec![fs::read_to_string(path)?]);
        }
        let mut entries = fs::read_dir(path)?.collect::<std::io::Result<Vec<_>>>()?;
        entries.sort_by_key(fs::DirEntry::path);
        let mut texts = Vec::new();
        for entry in entries {
            texts.extend(read_tree(&entry.path())?);
        }
        Ok(texts)
    }
}
