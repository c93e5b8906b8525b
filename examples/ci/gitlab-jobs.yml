# For .gitlab-ci.yml. It needs no service and no secret, only an image that has muster and
# your tests' packages. With several runners, their cache must be a shared one.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables: { HISTORY_POLICY: push }
variables:
  HISTORY_POLICY: pull

# A cache can change while the jobs start, so they all get one copy of it as an artifact.
history:
  cache: { key: muster, paths: [muster.history], unprotect: true, policy: pull }
  script: [touch muster.history]
  artifacts: { paths: [muster.history] }

test:
  needs: [history]
  parallel: 4
  script:
    - >-
      muster run --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --history muster.history
      --record "$CI_NODE_INDEX.record" -- pytest test
  artifacts: { when: always, paths: ["*.record"] }

verdict:
  needs: [history, test]
  when: always
  cache:
    { key: muster, paths: [muster.history], unprotect: true, policy: $HISTORY_POLICY, when: always }
  script: [muster merge *.record --history muster.history --junit report.xml]
  artifacts: { when: always, reports: { junit: report.xml } }
