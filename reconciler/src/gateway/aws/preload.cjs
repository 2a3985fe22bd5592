// Sends Node's connections to AWS through Quittance's gateway, since its SDK ignores HTTPS_PROXY.
"use strict";
const net = require("node:net");
const tls = require("node:tls");
const { Duplex } = require("node:stream");
const { port, domains } = SETTINGS;

function tunnel(socket, host) {
  let head = Buffer.alloc(0);
  socket.write(`CONNECT ${host}:443 HTTP/1.1\r\nHost: ${host}:443\r\n\r\n`);
  let opened;
  const open = new Promise((resolve) => (opened = resolve));
  const stream = new Duplex({
    read: () => socket.resume(),
    write: (chunk, _, done) => open.then(() => socket.write(chunk, done)),
    final: (done) => socket.end(done),
    destroy: (error, done) => (socket.destroy(), done(error)),
  });
  socket.on("data", (chunk) => {
    if (!head) return stream.push(chunk) || socket.pause();
    head = Buffer.concat([head, chunk]);
    if (!head.includes("\r\n\r\n")) return;
    if (!/^HTTP\/1.1 200/.test(head)) return stream.destroy(new Error(`Quittance cannot reach ${host}`));
    head = null;
    opened();
  });
  socket.on("end", () => stream.push(null)).on("error", (error) => stream.destroy(error));
  return stream;
}

const connect = tls.connect;
tls.connect = function (...given) {
  const options = { ...given.find((it) => typeof it === "object") };
  if (typeof given[0] !== "object") options.port = given[0];
  if (typeof given[1] === "string") options.host = given[1];
  const host = String(options.host ?? "").toLowerCase();
  const isOfAws = domains.some((it) => host === it || host.endsWith(`.${it}`));
  if (!isOfAws || options.socket || Number(options.port) !== 443) return connect.apply(this, given);
  const socket = net.connect({ host: "127.0.0.1", port, noDelay: true });
  const callback = given.filter((it) => typeof it === "function");
  const secure = connect({ ...options, socket: tunnel(socket, host) }, ...callback);
  // An idle connection must not keep the process alive.
  secure.ref = () => (socket.ref(), secure);
  secure.unref = () => (socket.unref(), secure);
  return secure;
};
require("node:module").syncBuiltinESMExports();
