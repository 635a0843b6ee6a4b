//! Pins the masking that server ids are made from. If one of these tests fails, people's approvals
//! are about to stop matching: undo the change, and leave the digests as they are.

use sha2::{Digest, Sha256};

use super::formats::rules;
use crate::scan::{mask_for_id, sample};

/// The pieces of command lines, between `¦`.
const PIECES: &str = "--token¦--api-key¦--key¦--pat¦--no-auth¦-p¦-u¦-e¦-c¦--header¦mysql ¦curl ¦token¦password¦\
    DB_PASSWORD¦DB_PW¦API_KEY¦_PROD¦_2¦_EU¦Secret¦passphrase¦credentials¦Authorization¦Cookie¦value¦key¦pwd¦\
    Bearer ¦Basic ¦=¦=¦=¦:¦: ¦>¦</¦\"¦'¦ ¦ ¦\n¦+¦-¦;¦,¦?¦&¦@¦(¦)¦{¦}¦\\n¦%3D¦%22¦é¦\u{200b}¦https://h.io/¦db://app:¦\
    @db.io¦a.png¦x.js¦${A}¦admin123¦Latest2024!xQ¦Winter<digits:4>¦<alnum:9>¦<alnum:32>¦<alnum:32>¦<hex:40>¦\
    <base64:44>¦<hex:8>-<hex:4>-<hex:4>-<hex:4>-<hex:12>¦ghp_<alnum:36>¦AKIA<upper:16>¦AIza<urlsafe:35>¦\
    pk_<hex:34>¦BSA<alnum:28>¦SUNGLASSES_MASKED_<hex:32>¦EJ[1:¦<script>¦:5432:";

fn digest(parts: impl Iterator<Item = String>) -> String {
    let mut hash = Sha256::new();
    parts.for_each(|part| hash.update(part + "\0"));
    hex::encode(&hash.finalize()[..16])
}

#[test]
fn commands_are_masked_as_the_first_release_masked_them() {
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    let mut random = fastrand::Rng::with_seed(1);
    let commands = (0..20_000).flat_map(|seed| {
        let words = [3, 9].map(|most| {
            let word: String = (0..random.u32(1..most))
                .map(|_| pieces[random.u32(..pieces.len() as u32) as usize])
                .collect();
            sample::build(&word, seed)
        });
        mask_for_id(&words)
    });
    assert_eq!(digest(commands), "56a631b0c8fd7263836750842b110b00");
}

#[test]
fn the_rules_that_take_part_are_those_of_the_first_release() {
    let listed: Vec<_> = include_str!("../../../rules/server-id.txt")
        .split_whitespace()
        .collect();
    let rules = rules()
        .into_iter()
        .filter(|rule| listed.contains(&&*rule.id));
    let forms = rules.map(|rule| {
        format!(
            "{} {} {} {}",
            rule.anchors.join(" "),
            rule.lookback,
            rule.pattern,
            rule.key_block
        )
    });
    assert_eq!(digest(forms), "56dc8a5de84981acd5be4abf231c52e1");
}

#[test]
fn the_hidden_characters_are_those_of_the_first_release() {
    let hidden = ('\u{80}'..=char::MAX).filter(|&c| crate::text::is_hidden(c));
    assert_eq!(
        digest(hidden.map(String::from)),
        "dd484e8f0c874bcaa53971e08ef119c2"
    );
}
