printf '%s\n' "GREETING=$GREETING"
if [ "$CRASH" = 1 ]; then
  echo boom
  sleep 0.3
  # The kernel panics when process 1 exits.
  exit 1
fi

# Nobody types here, so any input is the power button.
for input in /dev/input/event0 /dev/input/event1; do
  if [ -e $input ]; then dd if=$input of=/dev/null bs=24 count=1 2>/dev/null && poweroff -f & fi
done

# Debian builds its kernels without the code that acts on ip=.
word_after ip= "${cmdline%% -- *}" || fail 'no ip= on the command line'
IFS=: read -r address _ gateway netmask _ device _ <<END
$value
END
[ "$device" = eth0 ] || fail "ip= names the device '$device'"
prefix_of "$netmask"
# Debian's busybox httpd cannot trickle an answer at /slow.
server='nc -ll -p 80 -e /bin/answer'
serve "$address/$value" "$gateway"
