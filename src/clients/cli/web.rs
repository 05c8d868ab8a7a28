//! `web`: serves the phone's page, pairs devices, and lists and revokes them.

use std::io::Write;
use std::net::{Ipv4Addr, TcpListener};

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use qrcodegen::{QrCode, QrCodeEcc};
use serde_json::json;

use super::args::Web;
use super::print::{self, Printer, remark};
use crate::clients::fleet::Fleet;
use crate::clients::web::{self, Address, Site};
use crate::pure::domain::units;
use crate::system::web::{Device, LINK_LIFE, WebState};

const USUAL_PORT: u16 = 7717;

pub fn web(out: &mut Printer, Web { port, url, devices, revoke }: Web) -> Result<()> {
    let fleet = Fleet::current()?;
    fleet.own.require_human()?;
    let state = WebState::of(&fleet.own.paths().home());
    if let Some(number) = revoke {
        return state.revoke(number).map(|()| remark(format!("Device {number} is revoked.")));
    }
    if devices {
        return list(out, &state.devices()?);
    }

    let public = url.as_deref().map(Address::read).transpose()?;
    if let Some(served) = state.address() {
        ensure!(port.is_none() && url.is_none(), "the page is already served, at {served}; end that first");
        return offer_pairing(out, &state, &served);
    }
    let wanted = port.unwrap_or(USUAL_PORT);
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted))
        .with_context(|| format!("cannot listen on port {wanted}; --port names another"))?;
    let port = listener.local_addr()?.port();
    let address = public.unwrap_or(Address::of_port(port));
    if address.is_exposed() {
        remark("Warning: that address has no TLS, so only a VPN or a tunnel keeps a device's token secret.");
    }

    let _serving = state.begin_serving(address.as_str())?;
    offer_pairing(out, &state, address.as_str())?;
    remark(format!("Listening on 127.0.0.1:{port} until Ctrl-C. Run `bgsup web` again for another link."));
    web::serve(listener, Site::new(fleet, address, port, state))
}

/// A browser sends no fragment, so neither a proxy's log nor a chat's preview gets the code.
fn offer_pairing(out: &mut Printer, state: &WebState, address: &str) -> Result<()> {
    let link = format!("{address}/#pair={}", state.new_link(Timestamp::now())?);
    if out.json {
        out.value(&json!({"url": address, "link": link}))?;
        return Ok(out.flush()?);
    }
    out.line(&link)?;
    out.flush()?;
    if out.width.is_some() {
        print::picture(&qr_rows(&QrCode::encode_text(&link, QrCodeEcc::Low)?));
    }
    remark(format!("The link pairs one device, within {} minutes.", LINK_LIFE.as_mins()));
    Ok(())
}

/// Two rows of the code to a line, with the margin that a camera needs. The blocks are its dark parts.
fn qr_rows(code: &QrCode) -> Vec<String> {
    let span = || -3..code.size() + 3;
    let cell = |x, y| match (code.get_module(x, y), code.get_module(x, y + 1)) {
        (true, true) => '█',
        (true, false) => '▀',
        (false, true) => '▄',
        (false, false) => ' ',
    };
    span().step_by(2).map(|y| span().map(|x| cell(x, y)).collect()).collect()
}

fn list(out: &mut Printer, devices: &[Device]) -> Result<()> {
    if out.json {
        let describe = |device: &Device| json!({"number": device.number, "name": device.name, "paired": device.paired});
        return out.value(&devices.iter().map(describe).collect());
    }
    if devices.is_empty() {
        remark("No device is paired.");
        return Ok(());
    }
    let row = |Device { number, name, paired, .. }: &Device| {
        [number.to_string(), name.clone(), format!("{} ago", units::show_interval(*paired, Timestamp::now()))]
    };
    out.table(["N", "DEVICE", "PAIRED"], devices.iter().map(row))
}
