word_after --ipv4= "$cmdline" || fail 'no --ipv4 on the command line'
address=$value
word_after --ipv4-gateway= "$cmdline" || fail 'no --ipv4-gateway on the command line'
serve "$address" "$value"
