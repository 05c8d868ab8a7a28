//! A real headless Chromium at a phone's size, driven through WebDriver.
//!
//! With `BGSUP_RECORD=DIR`, each page that a test looks at is written there as a picture, in light and in dark.

use std::net::TcpStream;
use std::process::Stdio;

use base64::Engine;
use serde_json::{Value, json};

use super::ssh::Server;
use super::web::{free_port, http};
use super::{Rig, until};

const WIDTH: u32 = 390;

pub struct Browser {
    port: u16,
    session: String,
    _driver: Server,
}

impl Browser {
    pub fn start(rig: &Rig) -> Browser {
        let port = free_port();
        let driver =
            Server(rig.command("chromedriver", &format!("--port={port}")).stdout(Stdio::null()).spawn().unwrap());
        until("chromedriver listens", || TcpStream::connect(("127.0.0.1", port)).ok());

        let mut args =
            vec!["--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update"];
        // As root it starts in no other way.
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let phone = json!({"deviceMetrics": {"width": WIDTH, "height": 844, "pixelRatio": 1, "touch": true}});
        let options = json!({"goog:chromeOptions": {"args": args, "mobileEmulation": phone}});
        let created = http(port, "POST /session", &[], &json!({"capabilities": {"alwaysMatch": options}}).to_string());
        assert_eq!(created.status, 200, "{}", created.body);
        let session =
            serde_json::from_str::<Value>(&created.body).unwrap()["value"]["sessionId"].as_str().unwrap().into();
        Browser { port, session, _driver: driver }
    }

    /// `None` if the driver refuses, as it does for an element that has just been replaced.
    fn call(&self, path: &str, body: Value) -> Option<Value> {
        let response = http(self.port, &format!("POST /session/{}/{path}", self.session), &[], &body.to_string());
        (response.status == 200).then(|| serde_json::from_str::<Value>(&response.body).unwrap()["value"].take())
    }

    pub fn open(&self, url: &str) -> &Browser {
        self.call("url", json!({"url": url})).unwrap();
        self
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        self.call("execute/sync", json!({"script": format!("return {expression}"), "args": []})).unwrap_or_default()
    }

    #[track_caller]
    pub fn see(&self, words: &str) -> &Browser {
        let text = || self.evaluate("document.body.innerText.toLowerCase()");
        until(words, || text().as_str()?.contains(&words.to_lowercase()).then_some(()));
        self
    }

    /// The link, button or label that has these words.
    #[track_caller]
    pub fn tap(&self, words: &str) -> &Browser {
        let wanted = format!("//*[self::a or self::button or self::label][contains(., '{words}')]");
        until(words, || self.act_on(&wanted, "click", json!({})));
        self
    }

    /// Into the field whose label has these words.
    #[track_caller]
    pub fn write(&self, label: &str, text: &str) -> &Browser {
        until(label, || {
            self.act_on(&format!("//label[contains(., '{label}')]/textarea"), "value", json!({"text": text}))
        });
        self
    }

    fn act_on(&self, xpath: &str, action: &str, body: Value) -> Option<Value> {
        (self.evaluate("document.querySelector('main').ariaBusy") != "true").then_some(())?;
        let found = self.call("element", json!({"using": "xpath", "value": xpath}))?;
        self.call(&format!("element/{}/{action}", found.as_object()?.values().next()?.as_str()?), body)
    }

    /// Holds the page to what every one must be: no wider than the phone, with a name for each control, and all its own.
    #[track_caller]
    pub fn look(&self, name: &str) -> &Browser {
        let faults = self.evaluate(
            "[document.documentElement.scrollWidth, document.querySelectorAll('h1').length,
              [...document.querySelectorAll('a, button')].filter(one => !one.innerText.trim()).length,
              [...document.querySelectorAll('textarea, select, input:not([type=hidden])')].filter(one => !one.labels.length).length,
              performance.getEntriesByType('resource').filter(one => !one.name.startsWith(location.origin)).length]",
        );
        assert_eq!(faults, json!([WIDTH, 1, 0, 0, 0]), "{name}");

        let Ok(dir) = std::env::var("BGSUP_RECORD") else { return self };
        for scheme in ["dark", "light"] {
            let command =
                |name: &str, params| self.call("goog/cdp/execute", json!({"cmd": name, "params": params})).unwrap();
            command(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            );
            let picture = command("Page.captureScreenshot", json!({}));
            let bytes = base64::engine::general_purpose::STANDARD.decode(picture["data"].as_str().unwrap()).unwrap();
            std::fs::write(format!("{dir}/{name}-{scheme}.png"), bytes).unwrap();
        }
        self
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- page\n{}", self.evaluate("document.body.innerText"));
        }
        http(self.port, &format!("DELETE /session/{}", self.session), &[], "");
    }
}
