case "$cmdline " in *' -- '*) ;; *) fail 'no -- ends the library parameters' ;; esac
between '^' ' -- ' "^$cmdline "
word_after netdev.ip= "$value" || fail 'no netdev.ip before --'
serve "${value%%:*}" "${value#*:}"
