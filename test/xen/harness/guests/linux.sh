printf '%s\n' "GREETING=$GREETING"
if [ "$CRASH" = 1 ]; then
  echo boom
  sleep 0.3
  # The kernel panics when process 1 exits.
  exit 1
fi

# The power button is the only input device.
[ -e /dev/input/event0 ] && head -c 24 /dev/input/event0 >/dev/null && poweroff -f &

# Debian builds its kernels without the code that acts on ip=.
word_after ip= "${cmdline%% -- *}" || fail 'no ip= on the command line'
IFS=: read -r address _ gateway netmask _ device _ <<END
$value
END
[ "$device" = eth0 ] || fail "ip= names the device '$device'"
prefix_of "$netmask"
serve "$address/$value" "$gateway"
