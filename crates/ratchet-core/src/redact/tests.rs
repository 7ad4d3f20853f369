use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::host::Host;

/// Each line marks its secret with «». Keys are split by `~`, so that scanners take none for real.
const SECRETS: &str = r#"
key «sk~-ant-api03-AbCdEf0123456789_xyz» refused
«gh~p_0123456789abcdefghijABCDEFGHIJ012345»
id «AK~IAABCDEFGHIJ234567», region eu
{"out":"a\n«sk~-proj-0123456789abcdefgh»"}
jwt=«ey~JhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl»
POST https://«discord.com/api/web~hooks/123/0123456789abcdefghij0123456789ab» failed
GET https://«api.tele~gram.org/bot123:0123456789abcdefghij0123456789ab»/getMe
postgres://app:«p@ss»@db:5432/app
redis://:«hunter»@cache
Authorization: Basic «dXNlcjpwYXNz»
{"Authorization": "Bearer «abc123def456»"}
GET /v1?key=«0123456789abcdefg»&x=1
GET /v1?access_token=«abc123xyz»&x=1
Cookie: «sid=0123456789; theme=dark»
login failed password=«hunter2» user=bob
login failed password=«swordfish» user=bob
DB_PASSWORD=«correct-horse»
export AWS_SECRET_ACCESS_KEY=«wJalr/K7MDENG+bPxRfi»
password: «s3cr3t!pw»
x-api-key: «abcd1234efgh»
password = "«pässwörd»"
config["api_key"] = '«abcdefgh»'
{"client_secret": "«two words 9»", "n": 1}
{"msg": "{\"password\":\"«letmein»\"}"}
mysql --password «hunter2» -h db
connect(password=«hunter2222»)
bad token password=«hunter2»
password: str = "«hunter2»"
const API_KEY: &str = "«abcd1234efgh»";
[1;32m«sk~-proj-0123456789abcdefgh»
"#;

const CODE: &str = r#"
token = get_token()
token = tokens[0]
self.token = token
token = self.next_token
let token: Token = lexer.next()?;
fn login(password: &str, token: Option<String>)
def login(user, password=None, token=token):
connect(user=user, password=db_password)
password: String,
password: str = settings.password2
secret: SecretString,
token: Base64Token,
if password == other_password:
password = os.environ["DB_PASSWORD"]
api_key = settings.api_key2
token = "identifier"
max_tokens = 100000
token = 0
limit=10, nextToken=next_token
Bearer resource_metadata="/m"
PASSWORD=$DB_PASSWORD
PASSWORD = "password"
url = f"postgres://{user}:{password}@{host}/db"
https://example.com:8080/a@b
headers = {"Authorization": f"Bearer {token}"}
error = {"password": "This field is required"}
the token expired; password: missing
pip install sk-learn-compatible-estimator
task-0123456789abcdefghij
sort(key=len) and key = "user:12345"
Token::Ident(name) => Token::Number1,
if pem.startswith("-----BEGIN PRIVATE KEY-----"): return parse(pem)
"#;

#[test]
fn secrets_are_replaced_and_their_surroundings_stay() {
    let wrong = SECRETS
        .trim()
        .replace('~', "")
        .lines()
        .filter_map(|line| {
            let (before, after) = (line.split('«').next().unwrap(), line.rsplit('»').next().unwrap());
            let (got, wanted) =
                (redact(&line.replace(['«', '»'], "")).into_owned(), format!("{before}{MARK}{after}"));
            (got != wanted || redact(&wanted) != wanted).then_some(got)
        })
        .collect::<Vec<_>>();
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn source_code_stays_as_it_is() {
    let changed: Vec<_> = CODE.lines().filter(|line| redact(line) != *line).collect();
    assert_eq!(changed, [""; 0]);
}

#[test]
fn a_private_key_goes_and_line_numbers_stay() {
    let key =
        |body: &str| format!("-----BEGIN RSA PRIVATE KEY-----\n{body}\n-----END RSA PRIVATE KEY-----\nnext");
    let line = "MIIEowIBAAKCAQEA7bq0".repeat(3);
    assert_eq!(redact(&key(&format!("{line}\n{line}\nAb=="))), key("[REDACTED]\n\n"));
    assert!(!redact(&key(&format!("{line}\nAb==")).replace('\n', "\\n")).contains("Ab=="));
    assert!(!redact(&format!("-----BEGIN PRIVATE KEY-----\n{line}\n{line}")).contains("MIIE"));
    assert!(!redact(&key(&format!("{line}\nAb=="))[40..]).contains("7bq0"));
    let mut by_line = LineRedactor::default();
    let lines: Vec<_> =
        key(&format!("{line}\nAb==")).lines().map(|line| by_line.redact(line).into_owned()).collect();
    assert_eq!(lines.join("\n"), key("[REDACTED]\n[REDACTED]"));
}

#[test]
fn registered_values_go_wherever_they_appear() {
    let random = "a1b2c3d4e5f6a7b8c9d0e1f2";
    let vars = [
        ("SHOP_TOKEN", "plum-tree-41"),
        ("TOKEN_NAME", "pear-tree-42"),
        ("DB_PASSWORD", "postgres"),
        ("SECRET_KEY_BASE", random),
    ];
    register_environment(&Host::new("/", vars.map(|(name, value)| (name.into(), value.into()))));
    register_file(
        "\u{feff}export MAIL_PASS='fig tree 43' # mail\r\nURL=amqp://u:lime-tree-44@mq\r\nMODE=development\r\n",
    );
    assert_eq!(
        redact("plum-tree-41 pear-tree-42 postgres fig tree 43 lime-tree-44 development"),
        "[REDACTED] pear-tree-42 postgres [REDACTED] [REDACTED] development"
    );
    assert_eq!(redact(random), MARK);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn any_text_keeps_its_lines(text in r#"(password|token|cookie:|[=:"'\\ \n@é]|://|\PC|abc123){0,30}"#) {
        prop_assert_eq!(redact(&text).matches('\n').count(), text.matches('\n').count());
    }
}
