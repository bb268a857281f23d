// Runs Azurite until standard input closes. The parent holds the other end of
// that pipe, and every operating system closes it however the parent dies.

// Nobody reads our output once the parent is gone.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

process.stdin.resume().on("end", () => {
  setTimeout(() => process.exit(1), 20000).unref();
  stop();
});

// Azurite saves its data on SIGTERM, but listens for it only once it has
// started. Emitting the event, unlike sending the signal, works on Windows.
function stop() {
  if (!process.emit("SIGTERM")) setTimeout(stop, 50).unref();
}

require(process.argv[1]);
