# SPDX-License-Identifier: MIT
Name:           libperfattach
Version:        0.2.0
Release:        1%{?dist}
Summary:        Library for perf events, BPF attachment and CPU profiling
License:        MIT AND (MIT OR GPL-2.0-only) AND LGPL-2.1-or-later
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  binutils-devel
BuildRequires:  bpftool
BuildRequires:  clang
BuildRequires:  cli11-devel
BuildRequires:  cmake
BuildRequires:  doxygen
BuildRequires:  gcc-c++
BuildRequires:  json-devel
BuildRequires:  libpfm-devel
BuildRequires:  make
BuildRequires:  pkgconfig(cmocka)
BuildRequires:  pkgconfig(fmt)
BuildRequires:  pkgconfig(libbpf) >= 1.1
BuildRequires:  pkgconfig(libdw)
BuildRequires:  pkgconfig(libelf)
BuildRequires:  pkgconfig(liblzma)
BuildRequires:  pkgconfig(libzstd)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  protozero-devel

%description
libperfattach lets a program count Linux perf events, attach BPF programs to
them and profile CPU stacks from inside its own process.

%package devel
Summary:        Headers for libperfattach
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel
The C headers of libperfattach, and its files for pkg-config and CMake.

%package doc
Summary:        Manual for libperfattach
BuildArch:      noarch

%description doc
The manual, examples, and the reference of the C API as HTML and manual pages.

%package -n perfattach
Summary:        Count perf events, profile stacks and attach BPF programs
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description -n perfattach
The perfattach command does from a shell what libperfattach does from a program.

%prep
%autosetup

# Each distribution has its own macros for CMake, so none is used.
%build
%set_build_flags
cmake -S . -B build -DCMAKE_BUILD_TYPE=None -DCMAKE_SKIP_INSTALL_RPATH=ON \
    -DCMAKE_INSTALL_PREFIX=%{_prefix} -DCMAKE_INSTALL_LIBDIR=%{_lib} \
    -DCMAKE_INSTALL_DOCDIR=%{_docdir}/%{name} \
    -DBUILD_TESTING=ON -DPERFATTACH_TESTS=unit -DPERFATTACH_BENCHMARKS=OFF -DPERFATTACH_DOCS=ON \
    -DPERFATTACH_FUZZ=OFF -DPERFATTACH_LIBPFM=ON -DPERFATTACH_UNITY=ON -DPERFATTACH_WERROR=OFF
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build

%check
ctest --test-dir build --output-on-failure %{?_smp_mflags}

%files
%license LICENSE
%{_libdir}/libperfattach.so.0*

%files devel
%{_includedir}/perfattach/
%{_libdir}/cmake/perfattach/
%{_libdir}/libperfattach.so
%{_libdir}/pkgconfig/perfattach.pc

%files doc
%license LICENSE
%{_docdir}/%{name}/
%{_mandir}/man3/perf*

%files -n perfattach
%{_bindir}/perfattach
%{_datadir}/bash-completion/completions/perfattach
%{_mandir}/man1/perfattach.1*
