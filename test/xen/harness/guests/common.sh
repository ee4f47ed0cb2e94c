#!/bin/busybox sh
# The start of every contract guest's init. The flavour's own file follows it, and ends in `serve` or `fail`.
# The shell finds its applets through /proc.
/bin/busybox mount -t proc proc /proc
mount -t devtmpfs dev /dev
set -f
export PATH=/bin

# Most flavours put no console= on the command line.
if [ -e /dev/xen/xenbus ]; then hypervisor=xen console=/dev/hvc0; else hypervisor=qemu console=/dev/ttyS0; fi
exec </dev/null >$console 2>&1
while read -r module; do insmod "$module"; done </modules/$hypervisor
IFS= read -r cmdline </proc/cmdline
printf '%s\n' "$cmdline" >/www/cmdline

fail() {
  printf '%s\n' "$flavour contract guest: $*"
  # The console needs a moment to drain.
  sleep 1
  poweroff -f
}

# Sets $value to the rest of the first word of $2 that starts with $1.
word_after() {
  for word in $2; do
    case $word in "$1"*) value=${word#"$1"} && return ;; esac
  done
  return 1
}

# Sets $value to the part of $3 from after $1 up to the next $2.
between() {
  case $3 in *"$1"*"$2"*) ;; *) return 1 ;; esac
  value=${3#*"$1"}
  value=${value%%"$2"*}
}

# Sets $value to the prefix length of the netmask $1.
prefix_of() {
  value=$(ipcalc -p 0.0.0.0 "$1") || fail "$1 is not a netmask"
  value=${value#PREFIX=}
}

# Offers the text at the start of the disk $1 as /disk and /config.
read_disk() {
  [ -b "$1" ] || sleep 3
  [ -b "$1" ] || fail "there is no disk $1"
  head -c 4096 "$1" | tr -d '\0' >/www/disk
  [ -e /www/config ] || ln /www/disk /www/config
}

# Takes address/prefix and a gateway.
serve() {
  case $1 in ?*/?*) ;; *) fail "'$1' is not an address with a prefix" ;; esac
  ip link set lo up
  ip link set eth0 up || { sleep 3 && ip link set eth0 up; } || fail 'there is no network device'
  ip address add "$1" dev eth0 || fail "cannot take the address '$1'"
  ip route add default via "$2" || fail "cannot route via '$2'"
  echo "$flavour contract guest $1 via $2" >/www/index.html
  echo "$flavour contract guest $1 via $2"
  exec ${server:-httpd -f -h /www}
}
