use super::dot;
use super::tiny::Tiny;
use crate::Embedder;

fn embedder() -> Embedder {
    Embedder::load(&Tiny::bert().source(), |_| true).unwrap()
}

#[test]
fn a_batch_gives_each_text_the_unit_vector_it_gets_alone() {
    let embedder = embedder();
    let texts = ["a longer text", "abc", "é", "cba", "xyz", "of middle size"];
    let together = embedder.embed(&texts).unwrap();
    for (text, vector) in texts.iter().zip(&together) {
        assert!((dot(vector, &embedder.embed(&[text]).unwrap()[0]) - 1.0).abs() < 1e-5, "{text}");
    }
    assert!(dot(&together[1], &together[3]) < 0.999, "order matters");
    assert!(embedder.embed(&texts[..0]).unwrap().is_empty());
}

#[test]
fn only_the_start_of_a_long_text_counts() {
    let vectors = embedder().embed(&["€".repeat(100), "€".repeat(5_000_000)]).unwrap();
    assert!(dot(&vectors[0], &vectors[1]) > 0.99999);
}
