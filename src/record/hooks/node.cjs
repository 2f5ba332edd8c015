// Asks loopscope before each request of `fetch`, `http` and `https`, and tells it the reply.
// The program sends its own requests, so its addresses, proxies and certificates stay its own.
"use strict";

const childProcess = require("node:child_process");
const fs = require("node:fs");
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");
const path = require("node:path");
const { Duplex } = require("node:stream");
const { urlToHttpOptions } = require("node:url");

const settings = JSON.parse(process.env.LOOPSCOPE_HOOK ?? "null");
const EMPTY = Buffer.alloc(0);
const idle = [];

/** A connection to loopscope, for one call at a time. A message is two lengths, a JSON head and a body. */
class Line {
  constructor() {
    this.socket = net.connect({ host: "127.0.0.1", port: settings.port, noDelay: true }).unref();
    this.socket.on("error", () => {}).on("data", (piece) => this.hear(piece));
    this.socket.write(settings.secret);
    this.pieces = [];
    this.length = 0;
  }

  send(head, body = EMPTY) {
    const text = Buffer.from(JSON.stringify(head));
    const lengths = Buffer.alloc(8);
    lengths.writeUInt32BE(text.length);
    lengths.writeUInt32BE(body.length, 4);
    this.socket.write(Buffer.concat([lengths, text, body]));
  }

  /** Never settles once loopscope is stopping the program, so that no client retries. */
  receive() {
    this.socket.ref();
    return new Promise((resolve) => (this.resolve = resolve));
  }

  hear(piece) {
    this.pieces.push(piece);
    this.length += piece.length;
    if (this.length < 8) return;
    const lengths = Buffer.concat(this.pieces, 8);
    const end = 8 + lengths.readUInt32BE();
    if (this.length < end + lengths.readUInt32BE(4)) return;
    const message = Buffer.concat(this.pieces.splice(0));
    this.length = 0;
    this.socket.unref();
    this.resolve({ ...JSON.parse(message.subarray(8, end)), body: message.subarray(end) });
  }
}

function tell(head) {
  const line = idle.pop() ?? new Line();
  line.send(head);
  idle.push(line);
}

/** Gives the `recorded` reply, or else what it takes to report the live one. */
async function ask(method, url, headers, body) {
  let line = idle.pop() ?? new Line();
  line.send({ is: "ask", method, url, headers }, body);
  const order = await line.receive();
  const release = () => {
    if (line) idle.push(line);
    line = null;
  };
  if (order.is !== "send") release();
  const end = (how) => {
    line?.send({ is: "end", ...how });
    release();
  };
  return {
    recorded: order.is === "reply" ? order : null,
    edited: order.body.length ? order.body : null,
    head: (status, headers) => line?.send({ is: "head", status, headers }),
    data: (piece) => line?.send({ is: "data" }, piece),
    end,
    abandon: () => end({ is_abandoned: true }),
    fail: ({ name, message, code }) => end({ raised: { name, text: message, code } }),
  };
}

const isLost = (recorded) => ["connect", "timeout"].includes(recorded.failure);
const isForProxy = (url) => url.startsWith(settings.proxy);

/** In the recorded words, since a program may put them in a prompt. */
function recordedError({ raised, failure }) {
  const { name = failure === "timeout" ? "AbortError" : "Error", text, code } = raised ?? {};
  if (typeof code === "number") return new DOMException(text, name);
  const error = new (name === "TypeError" ? TypeError : Error)(text ?? "no whole reply was recorded");
  return Object.assign(error, { name, code });
}

// fetch

function respond(source, { status, statusText, headers }, url, redirected) {
  const body = [204, 205, 304].includes(status) ? null : new ReadableStream(source, { highWaterMark: 1024 });
  const fixed = (value) => ({ value });
  const locate = (response) =>
    Object.defineProperties(response, {
      url: fixed(url),
      redirected: fixed(redirected),
      type: fixed("basic"),
      clone: fixed(() => locate(Response.prototype.clone.call(response))),
    });
  return locate(new Response(body, { status, statusText, headers }));
}

function playFetch(recorded, request) {
  if (isLost(recorded)) throw recordedError(recorded);
  const url = new Headers(recorded.headers).get("x-loopscope-url");
  const source = {
    start(controller) {
      controller.enqueue(new Uint8Array(recorded.body));
      // An error that is ready at once would discard what has not been read.
      if (recorded.failure) setTimeout(() => controller.error(recordedError(recorded)), 50);
      else controller.close();
    },
  };
  return respond(source, { ...recorded, statusText: recorded.reason }, url ?? request.url, Boolean(url));
}

function tapFetch(response, call) {
  // `fetch` has unpacked the body, and has followed any redirects.
  const headers = [...response.headers].filter(([name]) => name !== "content-encoding");
  call.head(response.status, response.redirected ? [...headers, ["x-loopscope-url", response.url]] : headers);
  if (!response.body) {
    call.end();
    return response;
  }
  const reader = response.body.getReader();
  const source = {
    async pull(controller) {
      const { done, value } = await reader.read().catch((error) => {
        if (error.name === "AbortError") call.abandon();
        call.fail(error);
        throw error;
      });
      if (done) call.end();
      else call.data(value);
      return done ? controller.close() : controller.enqueue(value);
    },
    cancel(reason) {
      call.abandon();
      return reader.cancel(reason);
    },
  };
  return respond(source, response, response.url, response.redirected);
}

function hookFetch(realFetch) {
  globalThis.fetch = async function fetch(input, init) {
    const url = String(input?.url ?? input);
    if (!/^https?:/i.test(url) || isForProxy(url)) return realFetch(input, init);
    const request = new Request(input, init);
    const body = Buffer.from(await request.clone().arrayBuffer());
    const call = await ask(request.method, request.url, [...request.headers], body);
    if (call.recorded) return playFetch(call.recorded, request);
    if (call.edited) request.headers.delete("content-length");
    try {
      const { dispatcher, signal } = init ?? {};
      return tapFetch(await realFetch(request, { dispatcher, signal, body: call.edited ?? undefined }), call);
    } catch (error) {
      call.fail(error);
      throw error;
    }
  };
}

// http and https: the program's request goes to a server in memory, which sends the real one.

/** One end of a connection in memory. */
class Pipe extends Duplex {
  _read() {}
  _write(piece, _, done) {
    for (const end of [this, this.other]) end.timer?.refresh();
    queueMicrotask(() => done(void this.other.push(piece)));
  }
  _final(done) {
    done(void this.other.push(null));
  }
  _destroy(error, done) {
    clearTimeout(this.timer);
    done(error, this.other.push(null));
  }
  setTimeout(ms, listener) {
    clearTimeout(this.timer);
    this.timer = ms ? setTimeout(() => this.emit("timeout"), ms).unref() : null;
    return listener ? this.once("timeout", listener) : this;
  }
}
for (const name of ["setNoDelay", "setKeepAlive", "ref", "unref"]) {
  Pipe.prototype[name] = function () {
    return this;
  };
}

const FRAMING = /^(connection|keep-alive|transfer-encoding)$/i;
const pairs = (raw) => raw.flatMap((name, at) => (at % 2 || FRAMING.test(name) ? [] : [[name, raw[at + 1]]]));

async function relay(incoming, outgoing) {
  const { send, url, other: programs } = incoming.socket;
  const pieces = [];
  for await (const piece of incoming) pieces.push(piece);
  const headers = pairs(incoming.rawHeaders);
  const call = await ask(incoming.method, url, headers, Buffer.concat(pieces));
  const breakOff = () => setTimeout(() => incoming.socket.destroy(), 50);
  outgoing.sendDate = false;
  if (call.recorded) {
    const { status, reason, headers, body, failure } = call.recorded;
    // Clients word a timeout in their own ways, so the program's own timer is left to run out.
    if (failure === "timeout" && programs.timer) return programs.timer.ref();
    if (isLost(call.recorded)) return programs.destroy(recordedError(call.recorded));
    outgoing.writeHead(status, reason, headers.flat());
    return failure ? outgoing.write(body, breakOff) : outgoing.end(body);
  }
  if (programs.destroyed) return call.abandon();
  const request = send();
  for (const [name, value] of headers) request.setHeader(name, value);
  if (call.edited) request.setHeader("content-length", call.edited.length);
  programs.once("close", () => {
    call.abandon();
    if (!request.res?.complete) request.destroy();
  });
  request.on("error", (error) => {
    call.fail(error);
    programs.destroy(error);
  });
  request.on("response", (response) => {
    const { remoteAddress, remotePort } = response.socket;
    Object.assign(programs, { remoteAddress, remotePort });
    call.head(response.statusCode, pairs(response.rawHeaders));
    outgoing.writeHead(response.statusCode, response.statusMessage, pairs(response.rawHeaders).flat());
    outgoing.flushHeaders();
    response.on("data", call.data).on("end", call.end).pipe(outgoing);
    response.on("error", (error) => breakOff(call.fail(error)));
  });
  request.end(call.edited ?? Buffer.concat(pieces));
}

function hookHttp(module, protocol, defaultPort) {
  const realRequest = module.request;
  const server = http.createServer({ requireHostHeader: false }, (incoming, outgoing) => {
    relay(incoming, outgoing).catch((error) => incoming.socket.other.destroy(error));
  });
  module.request = function request(...all) {
    const given = all.filter((argument) => typeof argument !== "function");
    const isUrl = typeof given[0] === "string" || given[0] instanceof URL;
    const options = { ...(isUrl && urlToHttpOptions(new URL(given.shift()))), ...given[0] };
    const { hostname, host = "localhost", port } = options;
    const target = options.path ?? "/";
    const origin = `${protocol}//${hostname ?? host}${port && Number(port) !== defaultPort ? `:${port}` : ""}`;
    const url = target.startsWith("/") ? origin + target : target;
    const isDialogue = Object.keys(options.headers ?? {}).some((name) => /^upgrade$/i.test(name));
    if (isDialogue || options.method === "CONNECT" || isForProxy(url)) return realRequest(...all);

    const [near, far] = [new Pipe(), new Pipe()];
    const send = () => realRequest({ ...options, headers: undefined, timeout: undefined });
    Object.assign(near, { other: far });
    server.emit("connection", Object.assign(far, { other: near, send, url }));
    const inMemory = { agent: undefined, defaultPort, createConnection: () => near };
    return realRequest({ ...options, ...inMemory }, ...all.filter((argument) => typeof argument === "function"));
  };
  module.get = (...all) => module.request(...all).end();
}

// The process

/** Stops a replay at an HTTP request that no hook has seen. Other protocols, such as a database's, pass. */
function guardSockets() {
  const realWrite = net.Socket.prototype.write;
  const stop = (request) => {
    const line = new Line();
    line.send({ is: "escape", request });
    line.receive();
  };
  net.Socket.prototype.write = function write(data, ...rest) {
    const start = String(typeof data === "string" ? data.slice(0, 2048) : Buffer.from(data.subarray?.(0, 2048) ?? ""));
    const [, target] = /^([A-Z]{3,7} \S+) HTTP\/1\.[01]\r\n/.exec(start) ?? [];
    if (target && !target.includes(settings.secret)) {
      this.isStoppedByLoopscope = true;
      stop(`${target.split("?")[0]} to ${/\r\nhost: *(\S+)/i.exec(start)?.[1] ?? "a server"}`);
    }
    return this.isStoppedByLoopscope || realWrite.call(this, data, ...rest);
  };
  const http2 = require("node:http2");
  const realConnect = http2.connect;
  http2.connect = (authority) => {
    stop(`HTTP/2 to ${new URL(authority).host}`);
    return realConnect(authority, { createConnection: () => new Duplex({ read() {}, write() {} }) });
  };
}

/** The program gets the user's values back, and its children keep loopscope's. */
function showRealVariables() {
  const restored = Object.entries(settings.variables).filter(([name, [ours]]) => process.env[name] === ours);
  for (const [name, [, real]] of restored) {
    if (real === null) delete process.env[name];
    else process.env[name] = real;
  }
  const realSpawn = childProcess.ChildProcess.prototype.spawn;
  childProcess.ChildProcess.prototype.spawn = function spawn(options) {
    for (const [name, [ours, real]] of restored) {
      const given = options.envPairs.find((pair) => pair.startsWith(`${name}=`));
      if ((given?.slice(name.length + 1) ?? null) !== real) continue;
      options.envPairs = [...options.envPairs.filter((pair) => pair !== given), `${name}=${ours}`];
    }
    return realSpawn.call(this, options);
  };
}

/** Gives a child's `options` back the variables that load the hooks. */
function withHooks(options) {
  const env = { ...options.env, LOOPSCOPE_HOOK: JSON.stringify(settings) };
  for (const [name, ours, separator] of [
    ["PYTHONPATH", path.join(settings.folder, "python"), path.delimiter],
    ["NODE_OPTIONS", `--require ${JSON.stringify(__filename)}`, " "],
  ]) {
    if (!env[name]?.includes(ours)) env[name] = env[name] ? ours + separator + env[name] : ours;
  }
  return { ...options, env };
}

function hookChildren() {
  for (const name of ["fork", "spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync"]) {
    childProcess[name] = new Proxy(childProcess[name], {
      apply(real, self, all) {
        const program = path.basename(String(all[0]).split(" ")[0]);
        const isHooked = name === "fork" || /^(node|python)/.test(program);
        if (settings.is_replay && !isHooked) tell({ is: "unhooked", name: program });
        return real.apply(
          self,
          all.map((given) => (given?.env ? withHooks(given) : given)),
        );
      },
    });
  }
}

/** How many hooked processes started before this one. */
function countProcess() {
  const folder = path.join(settings.folder, "processes");
  let number = fs.readdirSync(folder).length;
  while (!fs.mkdirSync(path.join(folder, String(number)), { recursive: true })) number++;
  return number;
}

/** Each process draws its own numbers, and in a replay those that it drew before. */
function seedRandom(number) {
  let state = (settings.seed + Math.imul(number, 0x632be5ab)) | 0;
  const next = () => {
    state = (state + 0x9e3779b9) | 0;
    let bits = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
    return (bits ^ (bits >>> 15)) >>> 0;
  };
  Math.random = () => (next() * 2 ** 21 + (next() >>> 11)) / 2 ** 53;
}

if (settings) {
  const number = countProcess();
  seedRandom(number);
  showRealVariables();
  if (globalThis.fetch) hookFetch(globalThis.fetch);
  hookHttp(http, "http:", 80);
  hookHttp(https, "https:", 443);
  hookChildren();
  const isWrapped = number === 0 && process.ppid !== settings.parent;
  if (settings.is_replay && isWrapped) tell({ is: "unhooked", name: "the command around Node" });
  if (settings.is_sealed) guardSockets();
  require("node:module").syncBuiltinESMExports();
}
