# shellcheck shell=bash
# What the scripts share. Everything here writes to standard error, so that a command's output stays its own.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# Debian's Python packages belong to Debian's Python, which may not be the first on the PATH.
python=$(command -v /usr/bin/python3 || echo python3)
wheel_tools=$root/build-wheel-tools

is_present() {
  case $1 in
    gcc) command -v cc ;;
    libc6-dev) echo '#include <stdio.h>' | cc -E - ;;
    ninja-build) command -v ninja ;;
    zlib1g-dev) pkg-config --exists zlib ;;
    libpcre2-dev) pkg-config --exists libpcre2-8 ;;
    libjson-c-dev | libsqlite3-dev | liblttng-ust-dev) pkg-config --exists "$(basename "${1#lib}" -dev)" ;;
    libbabeltrace-dev) echo '#include <babeltrace/ctf-writer/writer.h>' | cc -E - ;;
    lib*-dev) pkg-config --exists "${1%-dev}" ;;
    python3-dev) pkg-config --exists python3 ;;
    python3-venv) "$python" -c 'import ensurepip' ;;
    python3-pytest-xdist) "$python" -c 'import xdist' ;;
    python3-*) "$python" -c "import importlib.util as u; assert u.find_spec('${1#python3-}')" ;;
    time) test -x /usr/bin/time ;;
    bsdextrautils) command -v hexdump ;;
    busybox-static) test -x /bin/busybox && ! ldd /bin/busybox ;;
    chromium-driver) command -v chromedriver ;;
    chromium-sandbox) test -u /usr/lib/chromium/chrome-sandbox ;;
    libopencsd-bin) command -v trc_pkt_lister ;;
    e2fsprogs) PATH=$PATH:/usr/sbin:/sbin command -v mke2fs ;;
    rt-tests) command -v hackbench ;;
    lttng-tools) command -v lttng ;;
    protobuf-compiler) command -v protoc ;;
    qemu-system-x86) command -v qemu-system-x86_64 ;;
    build-essential | debhelper | dh-python) [[ $(dpkg-query -Wf '${db:Status-Status}' "$1") == installed ]] ;;
    groff-base) command -v groff ;;
    xz-utils) command -v xz ;;
    *) PATH=$PATH:/usr/sbin:/sbin command -v "$1" ;;
  esac >/dev/null 2>&1
}

# Takes Debian's package names.
require() {
  local missing=() package as_root=()
  for package; do
    is_present "$package" || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  if ! command -v apt-get >/dev/null; then
    echo "Install your system's equivalents of these Debian packages, then run this again: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  if ((EUID != 0)) && ! command -v sudo >/dev/null; then
    echo "There is no sudo. Run this as root, then try again: apt-get install ${missing[*]}" >&2
    exit 1
  fi
  {
    "${as_root[@]}" apt-get update -qq || true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -o DPkg::Lock::Timeout=300 \
      install -qq -y --no-install-recommends "${missing[@]}"
  } </dev/null >&2
}

require_build_tools() {
  # Without make, gcc links on one core. Not every system has libopencsd, and only CoreSight frames need it.
  local optional=()
  ! command -v apt-get >/dev/null || optional=(libopencsd-dev)
  require gcc libc6-dev make meson ninja-build pkg-config libzstd-dev zlib1g-dev libpcre2-dev \
    libjson-c-dev libsqlite3-dev libseccomp-dev libtraceevent-dev libtracefs-dev libmicrohttpd-dev \
    libarchive-dev libdw-dev libelf-dev libbpf-dev libkdumpfile-dev "${optional[@]}"
}

require_kernelshark() {
  require libtracecmd-dev libkshark-dev
}

require_guest() {
  require qemu-system-x86 busybox-static cpio kmod xz-utils e2fsprogs rt-tests
}

# Most are the peers that results are compared with.
require_test_tools() {
  require_build_tools
  require_kernelshark
  require_guest
  require python3-dev python3-pytest python3-pytest-xdist python3-zstandard python3-pyflakes python3-selenium \
    trace-cmd babeltrace babeltrace2 python3-babeltrace libbabeltrace-dev lttng-tools liblttng-ust-dev libopencsd-bin \
    protobuf-compiler zstd xxd bsdextrautils chromium chromium-driver
  # Debian has no geckodriver, and Ubuntu no firefox-esr. Without either, the tests in Firefox are skipped.
  if is_present micromamba && apt-cache show firefox-esr >/dev/null 2>&1; then
    require firefox-esr
    is_present geckodriver || [[ -x $root/build-browser/bin/geckodriver ]] ||
      micromamba create -q -y -p "$root/build-browser" -c conda-forge geckodriver >&2
  fi
  # For a user, Chromium starts only with this or with user namespaces, which a container may deny.
  if ((EUID != 0)) && ! unshare -U true 2>/dev/null && [[ -e /etc/debian_version && -d /usr/lib/chromium ]]; then
    require chromium-sandbox
  fi
}

require_debian_tools() {
  require_build_tools
  require_kernelshark
  require build-essential debhelper dh-python python3-dev
}

# A Python with meson-python, since Debian 12's is too old. A wheel suits the Python that built it and all later ones.
require_wheel_tools() {
  require_build_tools
  is_present micromamba || require python3-dev python3-venv
  ! compgen -G "$wheel_tools/lib/python3*/site-packages/mesonpy" >/dev/null || return 0
  echo "Installing meson-python in $wheel_tools"
  if is_present micromamba && [[ ! -e $wheel_tools/pyvenv.cfg ]]; then
    micromamba create -q -y -p "$wheel_tools" -c conda-forge python=3.10 pip meson-python
  else
    "$python" -m venv "$wheel_tools"
    "$wheel_tools/bin/python" -m pip install -q 'pip>=23.1' 'meson-python>=0.15' 'meson>=1.3'
  fi
} >&2

# build FOLDER TARGET [MESON OPTIONS...]: quiet unless it fails.
build() {
  local folder=$root/$1 target=$2
  shift 2
  # Without dpkg-dev, Meson would install in a lib64 that Debian does not search.
  [[ ! -e /etc/debian_version ]] || set -- --libdir "lib/$(cc -print-multiarch)" "$@"
  mkdir -p "$folder"
  (
    flock 9
    {
      if [[ ! -e $folder/build.ninja ]]; then
        echo "Building in $folder" >&3
        meson setup "$@" "$folder" "$root"
      elif [[ $target == all && ! (-e $folder/kshark-load && -e $folder/babeltrace-writer) ]]; then
        # The optional libraries may have been installed since.
        meson setup --reconfigure "$folder" "$root"
      fi && ninja -C "$folder" "$target"
    } 3>&2 </dev/null >"$folder/log" 2>&1 || {
      cat "$folder/log" >&2
      exit 1
    }
  ) 9>"$folder/lock"
}
