//! Which paths are denied, and which calls need approval.

use serde_json::json;

use crate::fixture::*;
use echo_workspace::*;

#[test]
fn secrets_are_denied_by_every_tool_and_source_files_are_not() {
    let denied = ".ENV .env.production a/.env prod.env .env.bak .Git/config id_rsa keys/id_ed25519_work server.key tls.PEM \
        .npmrc credentials.json config/secrets.yaml secrets/db_password .aws/config .docker/config.json .codex/auth.json \
        terraform.tfstate terraform.tfstate.backup client_secret_12.json .netrc k8s/secrets/prod/db.yaml \
        app_secrets.json gcp-credentials.json serviceAccountKey.json a.tfstate.1699.backup server.key.1 #.env# prod.env.json";
    let allowed = "src/secret_store.py src/credentials_form.tsx .env.example src/secrets.py src/secrets/manager.go \
        src/credentials/form.html id_rsa.pub .gitignore .github/ci.yml src/env.ts keyboard.rs secrets.example.yaml \
        src/keyrings/a.py src/secrets/Cargo.toml bin/rotate-secrets man/ls.1";
    let project = Project::new();
    for path in denied.split(' ').chain(allowed.split(' ')) {
        project.write_file(path, SECRET);
    }
    for path in denied.split(' ') {
        for tool in ["read", "stat", "search"] {
            let arguments = if tool == "search" { json!({"path": path, "query": "h"}) } else { json!({"path": path}) };
            assert_contains(project.expect_error(tool, arguments), "denied");
        }
    }
    let mut expected: Vec<_> = allowed.split(' ').map(|path| format!("{path}:1")).collect();
    let mut search_match = project.search_files(json!({"query": SECRET, "includeIgnored": true}));
    expected.sort();
    search_match.sort();
    assert_eq!(search_match, expected);
    for path in allowed.split(' ') {
        assert_eq!(project.get_result("read", json!({"path": path}))["text"], SECRET);
    }
    let listed = project.get_result("list", json!({"recursive": true, "includeIgnored": true}))["entries"].to_string();
    let completed = complete_path(&project.enforcer.load_workspace().unwrap(), "", &[], 100).unwrap();
    for path in denied.split(' ') {
        assert!(
            !listed.contains(&format!("\"{path}\""))
                && !completed.iter().any(|workspace_path| workspace_path.path == path),
            "{path}"
        );
    }
}

#[test]
fn case_folded_aliases_are_denied_and_protected_too() {
    let project = Project::new();
    for path in ["id_rſa", "server.\u{212a}ey", ".g\u{200c}it/hooks/pre-commit", ".ßh/authorized_keys"] {
        assert_contains(project.expect_error("create", json!({"path": path, "content": ""})), "denied");
    }
    for path in ["AGENTſ.md", ".github/work\u{fb02}ows/ci.yml"] {
        project.call_tool("create", json!({"path": path, "content": ""})).unwrap();
        assert_eq!(project.user.approvals.take()[0].warnings.len(), 1, "{path}");
    }
}

#[test]
fn a_search_reveals_nothing_about_a_denied_file() {
    let project = Project::new();
    project.unsaved.lock_buffers().push((project.write_file(".env", SECRET), SECRET.into()));
    let answer =
        |query| project.call_tool("search", json!({"query": query})).map(|output| (output.text, output.result));
    assert_eq!(answer(SECRET), answer("nowhere"));
}

#[test]
fn the_users_globs_add_to_the_list_and_make_exceptions() {
    let project = Project::new();
    for path in ["private/a.txt", "x/A.SQLITE", "fixtures/test.pem", "real.pem"] {
        project.write_file(path, SECRET);
    }
    assert_eq!(project.search_files(json!({"query": SECRET})), ["private/a.txt:1", "x/A.SQLITE:1"]);
    project.write_settings(
        json!({"local_tools": {"denied_globs": ["private/", "*.sqlite"], "allowed_globs": ["fixtures/*.pem"]}}),
    );
    assert_eq!(project.search_files(json!({"query": SECRET})), ["fixtures/test.pem:1"]);
    assert_contains(project.expect_error("read", json!({"path": "private/a.txt"})), "denied");
    project.write_settings(json!({"local_tools": {"denied_globs": [project.root.join("private")]}}));
    assert_eq!(project.search_files(json!({"query": SECRET})), ["x/A.SQLITE:1"]);
}

#[test]
fn a_nested_root_does_not_bypass_the_deny_list() {
    let project = Project::new();
    project.write_file("inner/config/prod.yml", SECRET);
    project.write_file("../.aws/sso/cache.json", SECRET);
    project.write_settings(json!({"local_tools": {"denied_globs": ["inner/config/prod.yml"]}}));
    let roots = [project.root.clone(), project.root.join("inner"), project.parent_directory.join(".aws/sso")];
    project.enforcer.set_roots(Roots::new(Vec::new(), &roots.map(Into::into)));
    for path in ["root-2:config/prod.yml", "root-3:cache.json"] {
        assert_contains(project.expect_error("read", json!({"path": path})), "denied");
    }
    assert!(project.search_files(json!({"query": SECRET})).is_empty());
}

#[test]
fn echos_own_files_are_denied_whatever_the_settings_say() {
    let project = Project::new();
    project.write_settings(json!({"local_tools": {"allowed_globs": ["*"]}}));
    project.enforcer.set_roots(Roots::new(Vec::new(), &[project.parent_directory.clone().into()]));
    project.call_tool("create", json!({"path": "sublime/Packages/x/plugin.py", "content": ""})).unwrap();
    assert_eq!(project.user.approvals.take()[0].warnings.len(), 1);
    for path in ["mine.json", "state/state.sqlite"] {
        assert_contains(project.expect_error("read", json!({"path": path})), "denied");
    }
}

#[test]
fn a_denied_file_is_never_moved_deleted_or_created() {
    let project = Project::new();
    project.write_file("config/.env", SECRET);
    project.write_file("keys/known", "");
    project.write_file(".docker/config.json", SECRET);
    let before = project.snapshot_tree();
    for (path, to) in [
        ("config", "other"),
        ("config/.env", "plain.txt"),
        (".docker", "docker"),
        ("keys", ".ssh"),
        ("keys", "secrets"),
    ] {
        assert_contains(project.expect_error("move", json!({"path": path, "to": to})), "denied");
    }
    assert_contains(project.expect_error("delete", json!({"path": "config"})), "denied");
    assert_contains(project.expect_error("create", json!({"path": ".git/hooks/pre-commit", "content": ""})), "denied");
    assert_contains(project.expect_error("delete", json!({"path": "."})), "workspace root");
    assert_eq!(project.snapshot_tree(), before);
}

#[test]
fn protected_files_need_approval_despite_a_grant() {
    let mut project = Project::new();
    project.write_settings(
        json!({"local_tools": {"auto_approve": ["create", "move", "write", "stat"], "always_confirm": []}}),
    );
    project.user.decision = Decision::Reject(String::new());
    project.call_tool("create", json!({"path": "plain/settings.json", "content": "a"})).unwrap();
    let protected = "x.sublime-project x.sublime-build AGENTS.md a/agents.MD .codex/config.toml .pi/x .github/workflows/ci.yml .zshrc";
    for path in protected.split(' ') {
        assert_contains(project.expect_error("create", json!({"path": path, "content": ""})), "rejected");
    }
    assert_contains(project.expect_error("move", json!({"path": "plain", "to": ".vscode"})), "rejected");
    assert!(project.user.approvals.take().iter().all(|approval| approval.warnings.len() == 1));
}

#[test]
fn the_settings_select_the_enabled_and_auto_approved_tools() {
    let project = Project::new();
    project.write_file("a", "x");
    let needs_approval = |tool, arguments| {
        project.call_tool(tool, arguments).unwrap();
        !project.user.approvals.take().is_empty()
    };
    assert!(
        !needs_approval("read", json!({"path": "a"})) && needs_approval("create", json!({"path": "b", "content": ""}))
    );
    project.write_settings(
        json!({"local_tools": {"auto_approve": ["create", "run", "move"], "always_confirm": ["move"]}}),
    );
    assert!(
        needs_approval("read", json!({"path": "a"})) && !needs_approval("create", json!({"path": "c", "content": ""}))
    );
    assert!(
        needs_approval("move", json!({"path": "c", "to": "d"})) && needs_approval("run", json!({"command": "exit 0"}))
    );
    project.write_settings(json!({"local_tools": {"enabled": ["pwd"]}}));
    assert_contains(project.expect_error("read", json!({"path": "a"})), "disabled");
    project.write_settings(json!({"local_tools": {"enabled": 1}}));
    assert_contains(project.expect_error("pwd", json!({})), "settings file has an error");
}

#[test]
fn a_grant_lasts_for_its_scope() {
    let mut project = Project::new();
    let asked_after_creating = |project: &Project, path| {
        project.call_tool("create", json!({"path": path, "content": ""})).unwrap();
        project.user.approvals.borrow().len()
    };
    project.user.decision = Decision::Grant(GrantScope::Turn);
    assert_eq!(["a", "b"].map(|path| asked_after_creating(&project, path)), [1, 1]);
    project.enforcer.get_grants().expire_turn_grant();
    project.user.decision = Decision::Grant(GrantScope::Chat);
    assert_eq!(asked_after_creating(&project, "c"), 2);
    project.enforcer.get_grants().expire_turn_grant();
    assert_eq!(asked_after_creating(&project, "d"), 2);
    project.enforcer.set_planning(true);
    assert_contains(project.expect_error("create", json!({"path": "e", "content": ""})), "Plan mode");
    project.enforcer.set_planning(false);
    project.enforcer.get_grants().withdraw_all();
    assert_eq!(asked_after_creating(&project, "e"), 3);
}

#[test]
fn several_roots_need_their_ids_and_only_shared_ones_count() {
    let project = Project::new();
    project.write_file("a.txt", "word");
    project.write_file("../lib/a.txt", "word");
    project
        .enforcer
        .set_roots(Roots::new(Vec::new(), &[project.root.clone().into(), project.parent_directory.join("lib").into()]));
    assert_contains(project.expect_error("read", json!({"path": "a.txt"})), "root-1 (app), root-2 (lib)");
    assert_eq!(
        project.call_tool("search", json!({"query": "word"})).unwrap().text,
        "root-1:a.txt\n1:word\nroot-2:a.txt\n1:word\n"
    );
    assert_eq!(project.get_result("move", json!({"path": "root-2:a.txt", "to": "b.txt"}))["root"], "root-2");
    project.write_settings(json!({"share_workspace_folders": false}));
    assert_eq!(project.get_result("pwd", json!({})), json!({"roots": [{"id": "root-1", "name": "app"}]}));
    project.expect_error("read", json!({"root": "root-2", "path": "b.txt"}));
}
