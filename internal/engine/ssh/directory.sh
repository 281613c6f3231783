# shellcheck shell=sh
# Arguments: OPERATION DIRECTORY NAME [MODE or TARGET]. directory.go has the exit statuses.
set -eu
LC_ALL=C
export LC_ALL
escapes=70 missing=71 exists=72 denied=73
operation=$1 directory=$2 rest=$3 parent=${2%/*}

case $operation in
make)
	mkdir -m 700 "$parent"
	mkdir -m 777 "$directory"
	exit
	;;
remove)
	# What is not a folder of this user's was not made by us.
	if [ -L "$parent" ] || [ ! -O "$parent" ]; then exit 0; fi
	rm -rf "$parent" || exit $denied
	exit
	;;
esac

enter() {
	[ -e "$1" ] || exit $missing
	[ -d "$1" ] || { echo "not a directory" >&2 && exit 1; }
	cd -P "$1" || exit $denied
}

# Walk to the folder that holds the name's last part, resolving links by hand.
[ ! -L "$directory" ] || exit $escapes
enter "$directory"
depth=0 links=0
while :; do
	leaf=./${rest%%/*}
	case $rest in
	*/*) rest=${rest#*/} ;;
	*) rest= ;;
	esac
	if [ "$leaf" = ./ ] || [ "$leaf" = ./. ]; then
		leaf=.
	elif [ "$leaf" = ./.. ]; then
		[ $depth -gt 0 ] || exit $escapes
		enter ..
		depth=$((depth - 1)) leaf=.
	elif [ -L "$leaf" ] && [ "$operation$rest" != symlink ]; then
		links=$((links + 1))
		[ $links -le 8 ] || { echo "too many levels of symbolic links" >&2 && exit 1; }
		target=$(readlink -n "$leaf" && echo x) # the x keeps final newlines
		case $target in /*) exit $escapes ;; esac
		rest=${target%x}${rest:+/$rest}
	else
		if [ "$operation" = mkdir ] && [ ! -e "$leaf" ]; then
			mkdir -m 777 "$leaf" || [ -d "$leaf" ]
		fi
		if [ -n "$rest" ]; then
			enter "$leaf"
			depth=$((depth + 1))
		fi
	fi
	[ -n "$rest" ] || break
done

case $operation in
mkdir) [ -d "$leaf" ] || exit $exists ;;
write)
	if [ -e "$leaf" ]; then [ -w "$leaf" ] || exit $denied; else [ -w . ] || exit $denied; fi
	umask 077
	cat >"$leaf"
	chmod "$4" "$leaf"
	;;
read)
	[ -e "$leaf" ] || exit $missing
	[ -r "$leaf" ] || exit $denied
	cat "$leaf"
	;;
chmod)
	[ -e "$leaf" ] || exit $missing
	chmod "$4" "$leaf"
	;;
symlink)
	if [ -e "$leaf" ] || [ -L "$leaf" ]; then exit $exists; fi
	ln -s -- "$4" "$leaf"
	;;
esac
