use super::{assert_close, expected, shared};

#[tokio::test]
#[ignore = "needs ../shared"]
async fn metric_agreement_equals_krippendorff_and_scikit_learn() {
    let (file, unused) = (shared("data/agreement/disapere_review_action.csv"), tempfile::tempdir().unwrap());
    let found =
        crate::site::run(unused.path(), &["metric", "agreement", file.to_str().unwrap(), "--json"]).await.json();
    assert_close(&found, &expected("agreement"));
    assert_eq!(found["cohen"].as_object().unwrap().len(), expected("agreement")["cohen"].as_object().unwrap().len());
}
