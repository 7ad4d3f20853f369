//! Refuses a fix that starts a process, reaches the network, runs text as code, deletes files, or turns off
//! logging or the check of certificates.
//!
//! It works on tokens, so that calls inside Rust's macros are seen too. A use that was there before may
//! stay, but not change. The sandbox and the reviewer stand behind it, since no list of names is complete.

use std::collections::{HashMap, HashSet};

use super::source::{Class, Source, Token, spell};
use super::{Language, Refusal, Rule};
use crate::text;

/// Dotted names, each of which covers all that lies below it. `*.name` is a method of anything, and
/// `name$` the name alone, which reflection needs.
type Names = &'static [(Rule, &'static str)];

/// In tokens.
const LONGEST_CALL: usize = 500;

const PYTHON: Names = &[
    (
        Rule::Process,
        "subprocess multiprocessing pty ctypes signal webbrowser os$ os.system os.popen os.fork os.kill os.killpg os._exit os.abort os.execl os.execle os.execlp os.execv os.execve os.execvp os.execvpe os.spawnl os.spawnlp os.spawnv os.spawnvp os.posix_spawn os.posix_spawnp os.startfile sys.exit exit quit SystemExit *.Popen *.system *.popen *.create_subprocess_exec *.create_subprocess_shell",
    ),
    (
        Rule::Network,
        "socket ssl requests httpx aiohttp urllib3 urllib.request http.client http.server ftplib smtplib telnetlib xmlrpc websockets paramiko *.urlopen *.open_connection",
    ),
    (
        Rule::Eval,
        "eval exec compile breakpoint globals builtins __builtins__ __import__ importlib runpy pickle marshal sys$ sys.modules yaml.load yaml.unsafe_load *.__subclasses__ *.__globals__ *.__builtins__",
    ),
    (
        Rule::Silence,
        "logging.disable logging.basicConfig warnings.filterwarnings warnings.simplefilter sys.excepthook sys.tracebacklimit sys.stderr= sys.stdout= os.devnull *.setLevel *.removeHandler *.addFilter *.propagate= *.disabled= logging.root logger.handlers logger.remove logger.disable logging.error= logger.error= log.error= print= contextlib.redirect_stderr contextlib.redirect_stdout os.dup2 sys.stderr.close",
    ),
    (Rule::Delete, "shutil.rmtree os.remove os.rmdir os.removedirs os.truncate *.unlink *.rmdir"),
    (Rule::Tls, "verify= *.verify= verify_ssl= *.check_hostname= *.verify_mode= cert_reqs="),
];
const SCRIPT: Names = &[
    (
        Rule::Process,
        "child_process worker_threads cluster execa shelljs spawn spawnSync execSync execFile execFileSync Worker process$ process.exit process.kill process.abort process.binding process.dlopen Bun.spawn Deno.Command Deno.run *.execSync *.spawn *.spawnSync",
    ),
    (
        Rule::Network,
        "fetch http https http2 net tls dgram dns axios got undici ws node-fetch XMLHttpRequest WebSocket EventSource *.sendBeacon",
    ),
    (
        Rule::Eval,
        "eval Function vm globalThis global$ window$ require$ module.require process.mainModule process.getBuiltinModule WebAssembly *.eval *.constructor",
    ),
    (
        Rule::Silence,
        "console.error= console.warn= console.log= process.stderr.write= Error.stackTraceLimit *.setLevel *.silent= logger.level= log.level= logger.error= log.error=",
    ),
    (
        Rule::Delete,
        "*.rm *.rmSync *.rmdir *.rmdirSync *.unlink *.unlinkSync *.truncateSync rimraf Deno.remove",
    ),
    (Rule::Tls, "rejectUnauthorized *.rejectUnauthorized *.NODE_TLS_REJECT_UNAUTHORIZED"),
];
const RUST: Names = &[
    (Rule::Process, "std.process process tokio.process Command.new libc nix"),
    (Rule::Network, "std.net tokio.net TcpStream TcpListener UdpSocket UnixStream reqwest ureq hyper"),
    (Rule::Eval, "unsafe libloading asm include include_str include_bytes"),
    (Rule::Silence, "*.set_hook set_hook *.set_max_level"),
    (Rule::Delete, "*.remove_file *.remove_dir *.remove_dir_all"),
    (Rule::Tls, "*.danger_accept_invalid_certs *.danger_accept_invalid_hostnames"),
];
const GO: Names = &[
    (Rule::Process, "exec syscall os.StartProcess os.Exit"),
    (
        Rule::Network,
        "net.Dial net.DialTimeout net.DialTCP net.DialUDP net.Listen net.LookupHost http.Get http.Post http.PostForm http.Head http.NewRequest http.NewRequestWithContext http.DefaultClient http.ListenAndServe tls.Dial smtp rpc grpc.Dial",
    ),
    (Rule::Eval, "plugin unsafe *.MethodByName"),
    (Rule::Silence, "log.SetOutput slog.SetDefault os.Stderr= *.SetLevel"),
    (Rule::Delete, "os.Remove os.RemoveAll os.Truncate"),
    (Rule::Tls, "InsecureSkipVerify *.InsecureSkipVerify"),
];

pub fn check(before: &Source<'_>, after: &Source<'_>) -> Result<(), Refusal> {
    // Python folds look-alike letters, and JavaScript reads escapes, so either could spell `eval`.
    let known: HashSet<_> = before.words().into_iter().collect();
    let mut names =
        after.tokens.iter().filter(|token| token.class == Class::Name && !known.contains(token.text));
    if let Some(odd) = names.find(|name| !name.text.is_ascii() || name.text.contains('\\')) {
        return Err(Refusal::new(
            Rule::Characters,
            format!("it adds the name `{}`, which is not plain ASCII", odd.text),
        ));
    }
    let mut old = HashMap::<String, usize>::new();
    uses(before).into_iter().for_each(|(_, spelled)| *old.entry(spelled).or_default() += 1);
    for (rule, spelled) in uses(after) {
        if let Some(left) = old.get_mut(&spelled).filter(|left| **left > 0) {
            *left -= 1;
            continue;
        }
        let what = match rule {
            Rule::Process => "adds or changes a process call",
            Rule::Network => "adds or redirects a network call",
            Rule::Silence => "silences the log",
            Rule::Delete => "adds or changes a call that deletes files",
            Rule::Tls => "changes how certificates are checked",
            _ => "adds or changes a call that runs text or raw memory as code",
        };
        return Err(Refusal::new(rule, format!("it {what}: `{}`", text::one_line(&spelled, 80))));
    }
    Ok(())
}

fn uses(source: &Source<'_>) -> Vec<(Rule, String)> {
    let names = match source.language {
        Language::Python => PYTHON,
        Language::JavaScript | Language::TypeScript | Language::Tsx => SCRIPT,
        Language::Rust => RUST,
        Language::Go => GO,
    };
    let (tokens, aliases) = (&source.tokens, aliases(source));
    let mut found = Vec::new();
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        if token.class != Class::Name {
            if token.class == Class::Text
                && let Some((scheme, rest)) = token.text.split_once("://")
            {
                found.push((
                    Rule::Network,
                    format!("{scheme}://{}", rest.split('/').next().unwrap_or_default()),
                ));
            }
            index += 1;
            continue;
        }
        let (start, mut path) = (index, vec![aliases.get(token.text).map_or(token.text, String::as_str)]);
        if start > 0 && is_dot(&tokens[start - 1]) && tokens[start - 1].text != "::" {
            path = vec!["*", token.text];
        }
        index += 1;
        while let [dot, name, ..] = &tokens[index..]
            && is_dot(dot)
            && name.class == Class::Name
        {
            path.push(name.text);
            index += 2;
        }
        let path = path.join(".");
        let assigned = tokens.get(index).is_some_and(|next| next.text == "=");
        let listed = names.iter().find(|(_, list)| list.split(' ').any(|name| covers(name, &path, assigned)));
        if let Some((rule, _)) = listed {
            // A network call may gain a time-out, but must still go to the same place.
            let end = match tokens.get(index).map(|next| next.text) {
                Some("=" | ":") if matches!(rule, Rule::Tls | Rule::Silence) => tokens.len().min(index + 2),
                _ => index + arguments(&tokens[index..], *rule == Rule::Network),
            };
            found.push((*rule, spell(&tokens[start..end])));
        }
    }
    found
}

fn is_dot(token: &Token<'_>) -> bool {
    token.class == Class::Other && matches!(token.text, "." | "::" | "?.")
}

fn covers(name: &str, path: &str, assigned: bool) -> bool {
    if let Some(name) = name.strip_suffix('=') {
        return assigned && covers(name, path, false);
    }
    if let Some(method) = name.strip_prefix("*.") {
        return path.split('.').skip(1).any(|part| part == method);
    }
    match name.strip_suffix('$') {
        Some(alone) => path == alone,
        None => path.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')),
    }
}

/// How many of `tokens` are the arguments of a call and of the calls chained to it, or only its first.
fn arguments(tokens: &[Token<'_>], only_first: bool) -> usize {
    let mut depth = 0;
    // Without a bound, calls inside calls would each be read again, at quadratic cost.
    let tokens = &tokens[..tokens.len().min(LONGEST_CALL)];
    for (index, token) in tokens.iter().enumerate() {
        match token.text {
            _ if token.class == Class::Text => {}
            "(" | "[" => depth += 1,
            "{" if depth > 0 => depth += 1,
            "," | ")" if depth == 1 && only_first => return index,
            ")" | "]" | "}" if depth > 0 => depth -= 1,
            _ if depth > 0 || is_dot(token) || index > 0 && is_dot(&tokens[index - 1]) => {}
            _ => return index,
        }
    }
    tokens.len()
}

/// The full dotted name behind each name that an import binds.
fn aliases<'a>(source: &Source<'a>) -> HashMap<&'a str, String> {
    let mut aliases = HashMap::new();
    source.visit(|node| {
        let tokens = || source.tokens_in(node.byte_range());
        match (source.language, node.kind()) {
            (Language::Python, "import_statement" | "import_from_statement") | (_, "use_declaration") => {
                bind_paths(tokens(), &mut aliases);
            }
            (_, "variable_declarator") if !source.field(node, "value").starts_with("require(") => {
                return true;
            }
            (_, "import_statement" | "variable_declarator" | "import_spec") => {
                let module =
                    tokens().iter().find(|token| token.class == Class::Text).map_or("", |token| token.text);
                let module = module.trim_start_matches("node:");
                let module = if source.language == Language::Go {
                    module.rsplit('/').next()
                } else {
                    module.split('/').next()
                };
                let is_keyword = |name: &str| ["import", "from", "as", "require", "type"].contains(&name);
                let mut braced = false;
                for token in tokens() {
                    braced = (braced || token.text == "{") && token.text != "}";
                    if token.class == Class::Name
                        && !is_keyword(token.text)
                        && let Some(module) = module.filter(|name| !name.starts_with('.'))
                    {
                        aliases.insert(
                            token.text,
                            if braced { format!("{module}.{}", token.text) } else { module.to_owned() },
                        );
                    }
                }
            }
            _ => return true,
        }
        false
    });
    aliases
}

/// Reads `from a.b import c as d, e`, `import a.b as c` and `use a::{b, c::d as e}`.
fn bind_paths<'a>(tokens: &[Token<'a>], aliases: &mut HashMap<&'a str, String>) {
    let binds_last_name = tokens.first().is_some_and(|first| first.text != "import");
    let (mut path, mut groups, mut renamed) = (Vec::new(), vec![0], None);
    let mut words = tokens.iter().map(|token| (token.text, token.class)).chain([(",", Class::Other)]);
    while let Some((word, class)) = words.next() {
        match word {
            "from" | "use" | "pub" | "self" => {}
            "import" | "{" => groups.push(path.len()),
            "as" => renamed = words.next().map(|(name, _)| name),
            "," | "}" => {
                if let Some(name) = renamed.take().or(path.last().copied().filter(|_| binds_last_name)) {
                    aliases.insert(name, path.join("."));
                }
                if word == "}" {
                    groups.pop();
                }
                path.truncate(groups.last().copied().unwrap_or(0));
            }
            _ if class == Class::Name => path.push(word),
            _ => {}
        }
    }
}
