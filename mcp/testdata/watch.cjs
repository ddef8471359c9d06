// Preloaded into server-everything. It keeps the server on loopback, and reports
// to the socket in REPORTS: its port once it listens, and its process id once an
// operation of 777 seconds has begun.
const net = require("node:net");

const report = (number) => net.connect(process.env.REPORTS).end(`${number}\n`);

const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function (port, listening) {
  this.once("listening", () => report(this.address().port));
  return listen.call(this, Number(port), "127.0.0.1", listening);
};

const wait = globalThis.setTimeout;
globalThis.setTimeout = (callback, delay, ...rest) => {
  if (delay === 777_000) report(process.pid);
  return wait(callback, delay, ...rest);
};
