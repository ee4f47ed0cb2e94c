#!/bin/sh
# Starts, stops, replaces and removes the Edgetide agent on this host. Instances keep running, except on uninstall.
# It runs on the host, and not step by step over SSH, so that a lost connection cannot leave an upgrade half done.
set -eu
trap '' HUP PIPE

home=/opt/edgetide
data=/var/lib/edgetide-agent
unit=edgetide-agent.service
log=/var/log/edgetide-agent.log

has_systemd() { [ -d /run/systemd/system ]; }

say() { echo "$*" >&2 || true; }

# After a reboot the recorded ID may be another program's.
is_agent() { grep -qF "$home/current/agent.mjs" "/proc/$1/cmdline" 2>/dev/null; }

is_alive() { [ "$1" -gt 0 ] && grep -q '^State:[^Z]*$' "/proc/$1/status" 2>/dev/null; }

recorded_pid() { cat "$data/agent.pid" 2>/dev/null || echo 0; }

write_unit() {
  cat >"/etc/systemd/system/$unit" <<UNIT
# Written by "edgetide host add". To change it, use "systemctl edit $unit".
[Unit]
Description=Edgetide agent
Wants=network-online.target
After=network-online.target docker.service libvirtd.service
StartLimitIntervalSec=0

[Service]
ExecStart=$home/current/run
Restart=always
RestartSec=1
# Instances and HAProxy are its children, and must outlive it. Private mounts would be taken from under them.
KillMode=process
OOMPolicy=continue
TasksMax=infinity
TimeoutStopSec=15

[Install]
WantedBy=multi-user.target
UNIT
  systemctl daemon-reload
  systemctl --quiet enable "$unit"
}

start_detached() {
  [ ! -f "$log" ] || mv -f "$log" "$log.1"
  (umask 077 && : >"$log")
  setsid "$home/current/run" "$@" </dev/null >>"$log" 2>&1 9>&- &
  pid=$!
  echo "$pid" >"$data/agent.pid"
}

await_ready() {
  tries=0
  while [ ! -f "$data/ready.json" ]; do
    is_alive "$pid" && [ $((tries += 1)) -le 1200 ] || return 1
    sleep 0.1
  done
}

start_agent() {
  if is_agent "$(recorded_pid)" || { has_systemd && systemctl --quiet is-active "$unit"; }; then return 0; fi
  rm -f "$data/ready.json"
  if has_systemd; then
    since=$(date +%s)
    systemctl start "$unit" || return 1
    pid=$(systemctl show --property MainPID --value "$unit")
    await_ready && return 0
    journalctl --sync 2>/dev/null || true
    journalctl --quiet --output cat --lines 5 --since "@$since" "_PID=$pid" >&2 || true
    say "Its log: journalctl -u $unit."
  else
    start_detached
    await_ready && return 0
    tail -n 5 "$log" >&2 || true
  fi
  return 1
}

stop_agent() {
  if has_systemd && [ -f "/etc/systemd/system/$unit" ]; then systemctl stop "$unit"; fi
  pid=$(recorded_pid)
  tries=0
  if is_agent "$pid"; then
    kill "$pid" || true
    while is_alive "$pid"; do
      [ $((tries += 1)) -ne "${1:-150}" ] || kill -9 "$pid" || true
      sleep 0.1
    done
  fi
  rm -f "$data/agent.pid"
}

# A rename, so that there is no moment without a link.
point() {
  ln -sfn "$2" "$home/$1.new"
  mv -fT "$home/$1.new" "$home/$1"
}

prune() {
  for folder in "$home"/releases/*; do
    [ "$folder" -ef "$home/current" ] || [ "$folder" -ef "$home/previous" ] || rm -rf "$folder"
  done
  for folder in "$home"/node/node-*; do
    [ "$folder/bin/node" -ef "$home/current/node" ] || [ "$folder/bin/node" -ef "$home/previous/node" ] ||
      rm -rf "$folder"
  done
}

rollback() {
  [ -d "$home/previous" ] || { say "There is no earlier release." && return 1; }
  later=$(readlink "$home/current")
  stop_agent
  point current "$(readlink "$home/previous")"
  if start_agent; then
    rm -f "$home/previous"
    return 0
  fi
  # It may refuse the state that the later one has left, and any agent is better than none.
  stop_agent
  point current "$later"
  if start_agent; then say "The earlier agent does not start, so the later one runs again."; else say "Neither agent starts."; fi
  return 1
}

activate() {
  [ -f "$1/run" ] || { say "Another \"edgetide host add\" has removed this upload." && return 1; }
  mkdir -p "${data%/*}"
  [ -d "$data" ] || mkdir -m 700 "$data"
  earlier=$(readlink "$home/current" || true)
  if has_systemd; then write_unit; fi
  stop_agent
  # The new agent may move its state to a format that the earlier one refuses.
  rm -rf "$data/before-upgrade"
  mkdir "$data/before-upgrade"
  if { [ ! -f "$data/agent.db" ] || cp -p "$data"/agent.db* "$data/before-upgrade"; } &&
    point current "$1" && start_agent; then
    [ -z "$earlier" ] || point previous "$earlier"
    point control current/control
    rm -rf "$data/before-upgrade"
    prune
    return 0
  fi
  stop_agent
  if [ -z "$earlier" ]; then
    remove_unit
    rm -f "$home/current"
    return 1
  fi
  if [ "$home/current" -ef "$1" ] && [ -f "$data/before-upgrade/agent.db" ]; then
    rm -f "$data"/agent.db*
    mv "$data"/before-upgrade/* "$data"
  fi
  point current "$earlier"
  if start_agent; then say "The earlier agent runs again."; else say "The earlier agent does not start either."; fi
  return 1
}

remove_unit() {
  has_systemd && [ -f "/etc/systemd/system/$unit" ] || return 0
  systemctl --quiet disable "$unit"
  rm "/etc/systemd/system/$unit"
  systemctl daemon-reload
}

uninstall() {
  stop_agent
  # Only the agent knows all that it started, and with this flag it removes that as it stops.
  rm -f "$data/ready.json"
  start_detached --ephemeral
  if await_ready; then
    stop_agent 3000
    network=edgetide-$(sed 's/.*"agentId":"\([^"]*\)".*/\1/' "$data/ready.json")
    if docker network inspect "$network" >/dev/null 2>&1; then docker network rm "$network" >/dev/null; fi
  else
    stop_agent
    say "The agent does not start, so any instances are left as they are."
  fi
  remove_unit
  rm -rf "$home" "$data" "$log" "$log.1"
  say "The agent is removed. The orchestrator's key is the line of ~/.ssh/authorized_keys that ends in edgetide-tunnel."
}

[ "$(id -u)" = 0 ] || { say "Run this as root." && exit 1; }
cd /
if command -v flock >/dev/null; then
  exec 9>"$home/lock"
  flock 9
fi
case "${1:-}" in
  start) start_agent ;;
  stop) stop_agent ;;
  restart) stop_agent && start_agent ;;
  rollback) rollback ;;
  uninstall) uninstall ;;
  activate) activate "$2" ;;
  *) say "Usage: $0 start|stop|restart|rollback|uninstall" && exit 2 ;;
esac
