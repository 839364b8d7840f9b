//! Mistakes in what a scenario says of services.

use super::*;

#[test]
fn a_mistake_in_an_answer_is_refused_with_its_line() {
    for (answer, why) in [
        ("GET /text", "an answer is a map"),
        ("missing.yaml", "there is no file"),
        ("{reply: 200}", "request"),
        ("{request: /text}", "one method and one path"),
        ("{request: 'GET /zones/{zone}'}", "write * for any one segment"),
        ("{request: GET /, replay: 200}", "did you mean `reply`"),
        ("{request: GET /, reply: }", "has no value"),
        ("{request: GET /, reply: []}", "at least one reply"),
        ("{request: GET /, reply: 99}", "from 200 to 599"),
        ("{request: GET /, reply: '200'}", "with no quotes"),
        ("{request: GET /, reply: timout}", "did you mean `timeout`"),
        ("{request: GET /, reply: [[200]]}", "a reply is a status"),
        ("{request: GET /, reply: {rrsets: []}}", "body"),
        ("{request: GET /, reply: {headers: {etag: [a]}}}", "put it in quotes"),
        ("{request: GET /, query: {page: 2}}", "put it in quotes"),
        ("{request: GET /, headers: {Accept: a}}", "in lower case"),
        ("{request: GET /, creates: text}", "a GET changes nothing"),
        ("{request: GET /, when: {txt: null}}", "did you mean `text`"),
        ("{request: GET /, reply: {body: [{$same: txt}]}}", "nothing sets `txt`"),
    ] {
        let services = format!("services: {{api: {{state: {{text: a}}, answers: [{answer}]}}}}");
        refused(&text(&format!("{services}\nsteps: [{{expect: {{sends: []}}}}]")), 4, why);
    }
}

#[test]
fn a_mistake_in_a_step_is_refused_with_its_line() {
    for (step, why) in [
        ("expect: {sends: {method: PUT}}", "expected a list"),
        ("expect: {sends: [{methd: PUT}]}", "did you mean `method`"),
        ("expect: {sends: [{method: put}]}", "in upper case"),
        ("expect: {sends: [{mode: onse}]}", "did you mean `once`"),
        ("expect: {reads: [{path: '/a?b=c'}]}", "goes under `query`"),
        ("expect: {writes: [send api/text]}", "such as `send PATCH dns/record`"),
        ("expect: {services: {apy: {}}}", "plays no such service"),
        ("expect: {services: {api: {txt: null}}}", "did you mean `text`"),
        ("services: {cloud: {state: {}}}", "a step cannot change a real one"),
        ("services: {api: {real: true}}", "real or played for the whole scenario"),
        ("services: {API: {}}", "cannot name a service"),
        ("accessReviews: [{spec: {user: a}}]", "allowed"),
    ] {
        let services = "services: {api: {state: {text: a}}, cloud: {real: true}}";
        refused(
            &text(&format!("steps: [{{{step}}}, {{expect: {{sends: []}}}}]\n{services}")),
            4,
            why,
        );
    }
}

#[test]
fn a_mistake_at_the_top_is_refused_with_its_line() {
    for (top, why) in [
        ("services: {api: {real: true, state: {}}}", "a real service has no `state`"),
        ("services: {api: {answers: }}", "has no value"),
        ("grants: {services: {api: {}}}", "list what the plugin may ask"),
        ("grants: {api: {allow: [GET /]}}", "services"),
        ("grants: missing.yaml", "there is no file"),
    ] {
        refused(&text(&format!("{top}\nsteps: [{{expect: {{sends: []}}}}]")), 4, why);
    }
}

#[test]
fn a_scenario_cannot_play_what_the_plugin_does_not_use() {
    let steps = "steps: [{expect: {sends: []}}]";
    fails(
        &keeper(),
        &format!("services: {{apy: }}\n{steps}"),
        &["has the service apy, but the manifest names [api]"],
    );
    fails(
        &keeper(),
        &format!("accessReviews: {{allowed: true}}\n{steps}"),
        &["add `accessReviews: true`"],
    );
}
