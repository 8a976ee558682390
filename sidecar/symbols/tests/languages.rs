//! The definitions that are found in each language.
#![allow(clippy::unwrap_used)]

use echo_symbols::{Language, list_definitions};

/// `expected` has one `name first-last` for each definition, with lines from 1.
#[track_caller]
fn check_outline(path: &str, source: &str, expected: &[&str]) {
    let definitions = list_definitions(Language::from_path(path).unwrap(), source).unwrap();
    let mut outline = Vec::new();
    for definition in definitions {
        let lines = definition.get_lines();
        outline.push(format!("{} {}-{}", definition.format_qualified_name(), lines.start + 1, lines.end));
    }
    assert_eq!(outline, expected);
}

#[test]
fn python_has_decorators_and_no_local_variables() {
    let source = "LIMIT = 1  # trailing\n# About A.\n@final\nclass A:\n    size: int = 0\n    @property\n    \
                  async def run(self):\n        local = 1\n        def inner(): pass\n";
    check_outline("a.py", source, &["LIMIT 1-1", "A 2-9", "A.size 5-5", "A.run 6-9", "A.run.inner 9-9"]);
}

#[test]
fn javascript_has_functions_in_variables_and_prototypes() {
    let source = "/** Doc. */\nexport const add = (a) => {\n  const local = 1;\n};\nclass A {\n  #run() {}\n}\n\
                  A.prototype.stop = function stop() {};\nconst { x } = y;\nfunction* items() {}\n\
                  for (const key in x) { const local = 1; A.prototype[key] = () => {} }\n";
    check_outline("a.mjs", source, &["add 1-4", "A 5-7", "A.run 6-6", "A.stop 8-8", "items 10-10"]);
}

#[test]
fn typescript_has_types() {
    let source = "export interface I {\n  run(): void;\n}\ntype T<U> = U[];\nenum E { A }\nexport abstract class C {\n  \
                  @log\n  start(): void {}\n}\n";
    check_outline("a.ts", source, &["I 1-3", "I.run 2-2", "T 4-4", "E 5-5", "C 6-9", "C.start 7-8"]);
    check_outline("a.tsx", "const App = () => <div>\n</div>;\n", &["App 1-2"]);
}

#[test]
fn rust_methods_belong_to_their_type() {
    let source = "/// Doc.\n#[derive(Debug)]\nstruct A<T>(T);\n\nimpl<T> Drop for A<T> {\n    fn drop(&mut self) {}\n}\n\
                  // Unrelated.\n\nconst N: u8 = 1;\n";
    check_outline("a.rs", source, &["A 1-3", "A 5-7", "A.drop 6-6", "N 10-10"]);
}

#[test]
fn go_methods_belong_to_their_receiver() {
    let source = "package a\n// Doc.\ntype S struct {\n}\nfunc (s *S) Run() {\n\tvar local int\n}\nconst (\n\tA = 1\n\tB = 2\n)\n";
    check_outline("a.go", source, &["S 2-4", "S.Run 5-7", "A 9-9", "B 10-10"]);
}

#[test]
fn c_has_no_prototypes_and_no_type_references() {
    let source = "#define MAX 1\nstruct point { int x; };\nint area(struct point *p);\nstatic char *\nget_name(void)\n{\n  \
                  int local = 1;\n}\ntypedef int (*callback)(int);\n";
    check_outline("a.c", source, &["MAX 1-1", "point 2-2", "get_name 4-8", "callback 9-9"]);
}

#[test]
fn cpp_has_qualified_names_and_templates() {
    let source = "namespace n {\ntemplate <class T>\nclass A {\n  T& get() { return t; }\n};\nvoid B::run() {}\n}\n";
    check_outline("a.cpp", source, &["n 1-7", "n.A 2-5", "n.A.get 4-4", "n.B.run 6-6"]);
}

#[test]
fn java_has_annotations_and_fields() {
    let source = "class A {\n  /** Doc. */\n  static final int N = 1;\n  @Override\n  void run() {\n    int local = 1;\n  }\n}\n";
    check_outline("A.java", source, &["A 1-8", "A.N 2-3", "A.run 4-7"]);
}

#[test]
fn c_sharp_has_namespaces_and_properties() {
    let source = "namespace N.M {\n  class A {\n    int Size { get; }\n    [Test]\n    void Run() {}\n  }\n}\n";
    check_outline("A.cs", source, &["N.M 1-7", "N.M.A 2-6", "N.M.A.Size 3-3", "N.M.A.Run 4-5"]);
}

#[test]
fn php_has_classes_and_constants() {
    let source = "<?php\nclass A {\n  const N = 1;\n  function run() {}\n}\nfunction main() {}\n";
    check_outline("a.php", source, &["A 2-5", "A.N 3-3", "A.run 4-4", "main 6-6"]);
}

#[test]
fn ruby_has_modules_and_singleton_methods() {
    let source = "module M\n  class A\n    N = 1\n    def self.build\n      local = 1\n    end\n    def empty?; end\n  end\nend\n";
    check_outline("a.rb", source, &["M 1-9", "M.A 2-8", "M.A.N 3-3", "M.A.build 4-6", "M.A.empty? 7-7"]);
}

#[test]
fn a_symbol_may_have_any_suffix_of_the_enclosing_names() {
    let definitions = list_definitions(Language::Python, "class A:\n  class B:\n    def run(): pass\n").unwrap();
    for symbol in ["run", "run()", "B.run", "A::B::run", "B#run", "B.prototype.run"] {
        assert!(definitions[2].matches_symbol(symbol), "{symbol}");
    }
    for symbol in ["", ".", "A.run", "ru"] {
        assert!(!definitions[2].matches_symbol(symbol), "{symbol}");
    }
}

#[test]
fn syntax_errors_and_deep_nesting_hide_no_other_definition() {
    let source = format!("x = {}{}\ndef valid(): pass\ndef broken(:\n", "[".repeat(50_000), "]".repeat(50_000));
    let definitions = list_definitions(Language::Python, &source).unwrap();
    assert!(definitions.iter().any(|definition| definition.matches_symbol("valid")));
}
