// SPDX-License-Identifier: MIT
// The cgroup paths that container runtimes make.
#include "process/container_id.hpp"

#include "unit/harness.hpp"

using perfattach::container_id_in;

namespace {

std::string long_id(char digit = 'a') {
    std::string id(64, digit);
    return id;
}

constexpr const char *ecs_task = "34dc0b5e626f2c5c4c5170e34b10e765";

} // namespace

TEST(oci_runtimes_have_their_long_id) {
    for (const char *path : {
             "/docker/{}",
             "/system.slice/docker-{}.scope",
             "/kubepods/burstable/pod3d274242-8ee0-11e9-a8a6-1e68d864ef1a/{}",
             "/kubepods.slice/kubepods-pod3d274242_8ee0.slice/cri-containerd-{}.scope",
             "/machine.slice/libpod-{}.scope/container",
             "/ecs/cluster/34dc0b5e626f2c5c4c5170e34b10e765/{}",
             "/ecs/8f67afbb-3222-488d-b96a-9262c37dc9d3/{}",
             "/ecstasks.slice/ecstasks-34dc0b5e626f2c5c4c5170e34b10e765.slice/docker-{}.scope",
             "/kubepods/burstable/pod3d274242-8ee0-11e9-a8a6-1e68d864ef1a/kata_{}",
             "/kata_overhead/{}",
             "/vc/kata_{}",
             "/kubepods-pod3d274242_8ee0.slice:cri-containerd:{}",
         }) {
        assert_text(container_id_in(fmt::format(fmt::runtime(path), long_id())), long_id());
    }
}

TEST(fargate_has_the_task_and_a_number) {
    const std::string id = fmt::format("{}-2890079012", ecs_task);
    assert_text(container_id_in(fmt::format("/ecs/{}/{}", ecs_task, id)), id);
    assert_text(container_id_in(fmt::format("/ecs/{}", ecs_task)), "");
}

TEST(lxc_and_nspawn_have_the_containers_name) {
    for (const char *path : {
             "/lxc/web-1",
             "/lxc/web-1/ns/system.slice",
             "/lxc.payload/web-1",
             "/lxc.payload.web-1",
             "/lxc.payload.web-1/system.slice/cron.service",
             "/machine.slice/systemd-nspawn@web-1.service",
             R"(/machine.slice/systemd-nspawn@web\x2d1.service/payload/init.scope)",
             R"(/machine.slice/machine-web\x2d1.scope/payload)",
             "/machine.slice/web-1.scope/payload",
         }) {
        assert_text(container_id_in(path), "web-1");
    }
    assert_text(container_id_in(R"(/machine.slice/machine-a\x0ab\xff.scope)"), "a?b?");
}

TEST(the_innermost_container_is_meant) {
    assert_text(container_id_in("/lxc.payload.web/docker/" + long_id()), long_id());
    assert_text(container_id_in("/docker/" + long_id() + "/lxc.payload.web"), "web");
    assert_text(container_id_in("/docker/" + long_id() + "/docker/" + long_id('b')), long_id('b'));
}

TEST(what_is_outside_a_container_has_no_id) {
    for (const std::string &path : std::initializer_list<std::string>{
             "",
             "/",
             "/lxc",
             "/lxc.payload",
             "/lxc.monitor.web",
             "/lxc.monitor/web",
             "/lxc.pivot",
             "/machine.slice",
             "/machine.slice/systemd-nspawn@web.service/supervisor",
             "/machine.slice/machine-web.scope/supervisor",
             R"(/machine.slice/machine-qemu\x2d1\x2ddebian.scope/libvirt/vcpu0)",
             "/machine.slice/libpod-conmon-" + long_id() + ".scope",
             "/system.slice/machine-web.scope",
             "/user.slice/session.scope/payload",
             "/system.slice/lxc.service",
             "/docker/" + long_id().substr(1),
             "/docker/" + long_id('g'),
         }) {
        assert_text(container_id_in(path), "");
    }
}
