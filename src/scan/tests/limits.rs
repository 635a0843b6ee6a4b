use super::made_up;
use crate::scan::Scanner;

#[test]
fn every_value_of_a_text_is_reported() {
    let text = made_up(&"AKIA<upper:16> API_TOKEN=<hex:40>\n".repeat(5000));
    assert_eq!(Scanner::new().scan(&text).len(), 3 * 5000);
}

#[test]
fn a_key_is_found_after_a_flood_of_anchors() {
    for flood in [
        "eyJ-",
        "AKIA-",
        "sk-",
        "-----BEGIN PRIVATE KEY-----",
        "token=",
        "://a:@",
        "%25",
    ] {
        let text = format!("{}-{}", flood.repeat(5000), made_up("ghp_<alnum:36>"));
        let findings = Scanner::new().scan(&text);
        assert!(
            findings
                .iter()
                .any(|finding| finding.range().end == text.len()),
            "{flood}"
        );
    }
}

#[test]
fn no_mixture_of_fragments_breaks_a_scan() {
    let fragments = made_up(
        "token|password|value|name|default|kind: Secret|data|Cookie|IDENTIFIED BY |curl |mysql |-p|-u|- |,|{|}|(|)| VALUES |<|\t|<script>|:5432:|Vq7<alnum:9>|Authorization|Bearer |Basic |=|:|>|\"|'| |\n|\r\n|\\|\\u00|\\n|%|%4|%ff|@|://|é|\u{200b}|\x1b[|\0|-|--|;|?|&|\
         AKIA<upper:16>|<alnum:30>|<hex:32>|-----BEGIN PRIVATE KEY-----|<base64:64>|QUJDQUJDQUJDQUJDQUJDQUJD|4142434441424344|eyJ|.|:AA|8Q~",
    );
    let fragments: Vec<&str> = fragments.split('|').collect();
    let scanner = Scanner::new().with_environment([("TOKEN", "é41424344é41424344")]);
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..5000 {
        let mut mix = |most| -> String {
            (0..random.usize(..most))
                .map(|_| fragments[random.usize(..fragments.len())])
                .collect()
        };
        let (key, text) = (mix(3), mix(24));
        let findings = scanner.scan(&text);
        assert!(
            findings.iter().all(|finding| text
                .get(finding.range())
                .is_some_and(|value| !value.is_empty())),
            "{text:?}"
        );
        assert_eq!(scanner.mask(&text) == text, findings.is_empty(), "{text:?}");
        scanner.scan_member(Some(&key), &text, &mut Vec::new());
        super::shapes::in_message(
            &serde_json::json!({"data": {&key: [&key, &text]}, "value": text}).to_string(),
        );
        let shown = scanner.mask_command(&[key, text]);
        assert_eq!(scanner.mask_command(&shown), shown);
    }
}
