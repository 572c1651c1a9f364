case $* in
*UserClient*) cat "$here/clients.txt" ;;
*) cat "$here/ioreg.txt" ;;
esac
