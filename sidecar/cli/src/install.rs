//! Writes and removes the Sublime package. It contains the plugin and this executable, so their versions always match.

use std::{
    env,
    fs::{self, File},
    io::{self, Write},
    path::{self, Path, PathBuf},
};

use anyhow::{Context, Result};
use echo_settings::Locations;
use zip::{ZipWriter, write::SimpleFileOptions};

const PLUGIN_FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/plugin_files.rs"));

pub(crate) fn get_installed_package_path(locations: &Locations) -> PathBuf {
    locations.get_installed_packages_directory().join("echo.sublime-package")
}

pub(crate) fn install_package(locations: &Locations) -> Result<()> {
    let has_packages_directory = locations.get_packages_directory().is_dir();
    let package = get_installed_package_path(locations);
    write_package(&package)?;
    println!("Installed {}", package.display());
    if !has_packages_directory {
        println!("Sublime Text has not used this folder yet. If it keeps its data elsewhere, pass --data-dir.");
    }
    let unpacked_directory = locations.get_packages_directory().join("echo");
    if unpacked_directory.exists() {
        println!("The files in {} override the package. Remove that folder to use it.", unpacked_directory.display());
    }
    let provider = echo_agents::Provider::ALL[0];
    println!(
        "\nNext:\n  \
         1. Install {} and log in, unless you have: {}\n  \
         2. In Sublime Text, open a folder and run `echo: Start Chat` from the Command Palette.",
        provider.get_display_name(),
        provider.get_setup_command()
    );
    Ok(())
}

pub(crate) fn uninstall_package(locations: &Locations) -> Result<()> {
    let package = get_installed_package_path(locations);
    match fs::remove_file(&package) {
        Ok(()) => println!("Removed {}", package.display()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            println!("Nothing is installed at {}", package.display())
        }
        Err(error) => return Err(error).with_context(|| format!("Cannot remove {}", package.display())),
    }
    println!("Your settings and your chats in {} are kept.", locations.state.display());
    Ok(())
}

pub(crate) fn write_package(package_path: &Path) -> Result<()> {
    write_archive(package_path).with_context(|| format!("Cannot write {}", package_path.display()))
}

/// Writes a temporary file and renames it, because Sublime loads a package as soon as the file exists.
fn write_archive(package_path: &Path) -> Result<()> {
    let package_path = path::absolute(package_path)?;
    let parent_directory = package_path.parent().context("it has no folder")?;
    fs::create_dir_all(parent_directory)?;
    // `File::create_new` gives the usual permissions. By default, only its owner can read a temporary file.
    let temporary_file = tempfile::Builder::new().make_in(parent_directory, |path| File::create_new(path))?;
    let mut archive = ZipWriter::new(temporary_file);
    for (name, content) in PLUGIN_FILES {
        archive.start_file(*name, SimpleFileOptions::default())?;
        archive.write_all(content)?;
    }
    let executable_name = format!("vendor/{}/echo-sidecar{}", get_sublime_platform(), env::consts::EXE_SUFFIX);
    archive.start_file(executable_name, SimpleFileOptions::default().unix_permissions(0o755))?;
    io::copy(&mut File::open(env::current_exe()?)?, &mut archive)?;
    archive.finish()?.persist(package_path).context("it cannot be replaced. On Windows, quit Sublime Text first")?;
    Ok(())
}

fn get_sublime_platform() -> String {
    let system = if cfg!(target_os = "macos") { "osx" } else { env::consts::OS };
    let architecture = match env::consts::ARCH {
        "aarch64" => "arm64",
        "x86" => "x32",
        _ => "x64",
    };
    format!("{system}-{architecture}")
}
