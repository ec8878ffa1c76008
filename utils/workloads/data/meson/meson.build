# A small project for utils/builds, with each kind of target that meson links.
project('shapes', 'c', 'cpp', default_options: ['buildtype=debugoptimized'])

counter = static_library('counter', 'counter.c')
versions = meson.current_source_dir() / 'shapes.map'
shapes = shared_library('shapes', 'shapes.cpp', version: '1.2.3', link_whole: counter,
                        link_args: '-Wl,--version-script=' + versions, link_depends: versions)
plugin = shared_module('plugin', 'plugin.c')

test('exception across a library', executable('catcher', 'catcher.cpp', link_with: shapes))
foreach name, pie : {'loader': false, 'loader-pie': true}
  test('TLS in a plugin: ' + name,
       executable(name, 'loader.c', pie: pie, export_dynamic: true,
                  dependencies: dependency('threads')),
       args: plugin)
endforeach
