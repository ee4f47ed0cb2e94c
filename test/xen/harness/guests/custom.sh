word_after guest.address= "$cmdline" || fail 'no guest.address on the command line'
address=$value
word_after guest.router= "$cmdline" || fail 'no guest.router on the command line'
serve "$address" "$value"
